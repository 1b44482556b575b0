// Before a turn's first request, the worker makes ready whatever is attached to the session. That is safe to repeat, so
// it has no intent in the log.
import { isDeepStrictEqual } from 'node:util';
import { FRESH_SHELL } from '#policy';
import { deniedAmong } from '../context/usable.ts';
import type { StepContext } from '../contracts/step-context.ts';
import { record, type EffectResult, type Step } from '../contracts/step.ts';
import { enabledTools } from '../gate/tools.ts';
import type { Private } from '../state/private.ts';
import type { InTurn, SessionSetup } from '../state/state.ts';

/** What is attached in mid-turn waits for the next turn. It also prepares if the last setup describes something that is now detached. */
export function needsPreparing({ turn, setup }: InTurn, { session, hasAttachments }: StepContext): boolean {
  if (turn.prepared || session.turnProgress?.steps) return false;
  return (
    hasAttachments ||
    setup.briefing !== '' ||
    Object.values(setup).some((list) => Array.isArray(list) && list.length > 0)
  );
}

/** A preparation that was cut short leaves nothing in the log, so the next worker repeats it unless the turn is ending. */
export function concludePreparation(
  state: InTurn,
  context: StepContext,
  done: Extract<EffectResult, { kind: 'prepare' }>['done'],
): Step {
  if (!done || state.turn.prepared) return record();
  const setup = finalSetup(done.setup, state, context);
  const changed: Private['turn.prepared'] = isDeepStrictEqual(setup, state.setup) ? {} : { provisions: setup };
  return record(...done.drafts, { type: 'turn.prepared', private: changed });
}

function finalSetup(
  { startIn, deniedTools: _old, ...setup }: SessionSetup,
  state: InTurn,
  context: StepContext,
): SessionSetup {
  // A shell that has been used stays where it is, since the model would not know that it had moved.
  const unused = isDeepStrictEqual(state.shell, FRESH_SHELL) && !state.history.some(({ role }) => role === 'tool');
  const starts = startIn !== undefined && (unused || startIn === state.setup.startIn);
  const added = enabledTools({ ...state, setup }, context).filter(({ fromSetup }) => fromSetup);
  const deniedTools = deniedAmong(added, context);
  return { ...setup, ...(starts && { startIn }), ...(deniedTools.length > 0 && { deniedTools }) };
}
