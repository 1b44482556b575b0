// A session whose agent names a harness. The program keeps the conversation, so the history holds only what it has yet
// to be told. Each step lets it go on until it wants a call judged or a second model request.
import { createHash } from 'node:crypto';
import { harnessBarred, isTrusted, repositoriesAmong, type HarnessEnd } from '#protocol';
import type { Ending } from './ending.ts';
import { isReadOnly } from './gate.ts';
import type { ToolSpec } from './model.ts';
import { prefixOf } from './prompt.ts';
import type { InTurn, State } from './state.ts';
import type { RequestEffect, Step, World } from './world.ts';

/** What a program is started with. When any of it changes, so does the fingerprint, and the program is started again. */
export interface Brief {
  instructions: string;
  /** Those that Paddock runs, which the program reaches as an MCP server. */
  tools: ToolSpec[];
  readOnly: boolean;
  /** Whether some repository of the session is not trusted. */
  untrusted: boolean;
  fingerprint: string;
  thread: string | null;
}

export type HarnessChore = { kind: 'open'; brief: Brief } | { kind: 'close'; end: HarnessEnd };

export function briefOf(state: InTurn, world: World): Brief {
  const readOnly = isReadOnly(state, world);
  const { system: instructions, tools: shown } = prefixOf(state, world, readOnly);
  const untrusted = !repositoriesAmong(world.session.resources).every(isTrusted);
  const tools = shown.flatMap(({ name, description, inputSchema, hosted }) =>
    hosted ? [] : { name, description, inputSchema },
  );
  // The program is not told the price, which for some models changes with the time of day.
  const model = world.model.ok && { ...world.model.info, price: null, priceTiers: null };
  const facts = [instructions, tools, readOnly, untrusted, model];
  const fingerprint = createHash('sha256').update(JSON.stringify(facts)).digest('base64url');
  return { instructions, tools, readOnly, untrusted, fingerprint, thread: state.harness.thread };
}

export const harnessChore = (effect: HarnessChore, withinMs: number | null = null): Step => ({
  kind: 'perform',
  intent: null,
  effect,
  withinMs,
});

export function closeIfStale(state: InTurn, world: World): Step | null {
  const { live } = state.harness;
  if (!live || state.turn.finished || live.fingerprint === briefOf(state, world).fingerprint) return null;
  const message = 'Its mode, instructions or tools have changed.';
  return harnessChore({ kind: 'close', end: { reason: 'changed', message } });
}

/** A program must not go on when its turn is over, and a run's processes end with it. */
export function closeBeforeEnd({ harness, turn }: InTurn): Step | null {
  if (!harness.live || !(harness.busy || turn.limits)) return null;
  return harnessChore({ kind: 'close', end: { reason: 'stopped', message: 'Its turn has ended.' } });
}

export function harnessObjection(state: InTurn, world: World): Ending | null {
  const { harness, policies } = world;
  const name = harness?.name ?? 'native';
  const oneShot = `The harness ${name} runs here in its one-shot mode, which cannot ask for approval, so it takes only read_only turns. Set paddock.mode to "read_only", or have the operator install a newer version.`;
  const message =
    (policies.allowsHarness(name) ? null : harnessBarred(name)) ??
    harness?.problem ??
    (harness?.approvals === false && !isReadOnly(state, world) ? oneShot : null);
  return message ? { outcome: 'failed', message } : null;
}

/** Whether a message that steers, or news of jobs, can be passed on now. */
export const listens = ({ harness }: State, world: World): boolean =>
  !harness.busy || world.harness?.steering !== false;

/** The program makes the request, and has its own prompt, tools and compaction. */
export function relayed(
  { history }: InTurn,
  { session }: World,
): Pick<RequestEffect, 'request' | 'estimatedTokens' | 'compaction'> {
  const request = { system: '', messages: history, tools: [], maxOutputTokens: 0, cacheKey: session.id };
  return { request, estimatedTokens: 0, compaction: null };
}
