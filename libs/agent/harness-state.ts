// How events change what the loop knows of a session's agent program.
import { isDeepStrictEqual } from 'node:util';
import type { EventOf } from '#protocol';
import type { Call, InTurn, Private, State, Turn } from './state.ts';

export interface HarnessState {
  live: { id: string; fingerprint: string } | null;
  /** The program's own name for the conversation. */
  thread: string | null;
  /** It has been prompted, and has not ended its turn. */
  busy: boolean;
}

export const NO_HARNESS: HarnessState = { live: null, thread: null, busy: false };

export const permitFor = ({ permits }: Turn, call: Pick<Call, 'name' | 'input'>): Turn['permits'][number] | undefined =>
  permits.find(({ name, input }) => name === call.name && isDeepStrictEqual(input, call.input));

export function harnessChange(
  { harness, turn }: State,
  event: EventOf<'harness.started' | 'harness.ended'>,
  { fingerprint }: Private['harness.started'],
): Partial<State> {
  if (event.type === 'harness.started') return { harness: { ...harness, live: { id: event.harness_id, fingerprint } } };
  const fatal = turn && !turn.finished && event.reason === 'crashed';
  return {
    harness: { ...harness, live: null, busy: false },
    ...(fatal && { turn: { ...turn, fatal: `The harness crashed. ${event.message}` } }),
  };
}

/** Follows the loop's own account of a step's end. Once the program has been told the history, only its reply is kept. */
export function afterTelling(
  before: InTurn,
  after: Partial<State>,
  ending: Private['span.model_request_end'],
): Partial<State> {
  const { told } = ending;
  if (!told) return after;
  const turn = after.turn ?? before.turn;
  const replied = ending.kind === 'replied';
  return {
    ...after,
    history: replied ? (after.history ?? []).slice(-1) : [],
    accepted: 0,
    harness: { ...before.harness, thread: told.thread, busy: before.harness.live !== null && !turn.finished },
    turn: { ...turn, compacted: told.compacted },
  };
}
