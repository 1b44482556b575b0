import type { Draft, LogEntry } from '#protocol';
import { finished, putOff } from './call-events.ts';
import { concludeChore } from './chores.ts';
import { fold, inTurn } from './fold.ts';
import { nextStep } from './next-step.ts';
import { concludeRequest } from './reply.ts';
import type { State } from './state.ts';
import { record, type Outcome, type Step, type Topic, type World } from './world.ts';

/** A session's log and surroundings, within one transaction under the session's lock. */
export interface Desk {
  world(): World;
  append(draft: Draft): LogEntry;
  /** Makes `world()` know this from now on. */
  consult(about: Topic, state: State): Promise<void>;
  /** False when the worker is handing its sessions on. */
  mayPerform: boolean;
}

const MAX_PUT_OFF = 3;

export type Move = Extract<Step, { kind: 'perform' | 'pause' }>;

/**
 * Records how the last effect ended and all that follows from it, up to the intent of the next effect or a pause.
 * It is safe to repeat with the same outcome after a commit whose fate is unknown.
 */
export async function advance(from: State, outcome: Outcome | null, desk: Desk): Promise<{ state: State; move: Move }> {
  let state = from;
  let unrecorded = outcome;
  for (;;) {
    const world = desk.world();
    const step = unrecorded ? conclude(state, world, unrecorded) : nextStep(state, world);
    if (step.kind === 'pause') return { state, move: step };
    if (step.kind === 'perform') {
      if (!desk.mayPerform) return { state, move: { kind: 'pause', until: world.now } };
      return { state: step.intent ? fold(state, desk.append(step.intent)) : state, move: step };
    }
    if (step.kind === 'consult') {
      await desk.consult(step.about, state);
    } else {
      state = step.drafts.reduce((before, draft) => fold(before, desk.append(draft)), state);
      unrecorded = null;
    }
  }
}

function conclude(state: State, world: World, outcome: Outcome): Step {
  if (!inTurn(state)) return record();
  if (outcome.kind === 'request') return concludeRequest(state, world, outcome);
  if (outcome.kind === 'open' || outcome.kind === 'close') return record(...outcome.drafts);
  if (outcome.kind !== 'call') return concludeChore(state, world, outcome);
  const { call, result } = outcome;
  const awaited = state.turn.calls.find((open) => open.id === call.id && !open.result && !open.away);
  if (!awaited?.starts) return record();
  if (result.passing && !state.turn.interrupted && (awaited.putOff ?? 0) < MAX_PUT_OFF)
    return record(putOff(call, state, world));
  const job: Draft[] = result.job ? [{ type: 'job.started', tool_use_id: call.id, ...result.job }] : [];
  const plan: Draft[] = result.plan ? [{ type: 'plan.updated', entries: result.plan }] : [];
  return record(...job, ...plan, finished(awaited, state, world, result, result.unfinished ?? 'ran'));
}
