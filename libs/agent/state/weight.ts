import { contentOf } from '../messages/content.ts';
import { BYTES_PER_TOKEN, historyTokens, sum } from '../messages/tokens.ts';
import type { SessionSetup, State } from './state.ts';

/** A setup can describe thousands of tools, and seldom changes. */
const setupBytes = new WeakMap<SessionSetup, number>();

/** Roughly the bytes that a state takes in memory. */
export function weightOf({ history, queued, setup }: State): number {
  const parts = [...history.flatMap(contentOf), ...queued.flatMap((message) => message.parts)];
  const images = sum(parts.map((part) => (part.type === 'image' ? part.data.length : 0)));
  const ofSetup = setupBytes.get(setup) ?? 2 * JSON.stringify(setup).length;
  setupBytes.set(setup, ofSetup);
  return 2048 + images + ofSetup + 2 * BYTES_PER_TOKEN * historyTokens(history) + 256 * history.length;
}
