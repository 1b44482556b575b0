import {
  sessionUsage,
  type Draft,
  type ErrorType,
  type StopDetails,
  type StopReason,
  type TurnOutcome,
} from '#protocol';
import { chore } from './chores.ts';
import { activeMsAt } from './clock.ts';
import { closeBeforeEnd } from './harness.ts';
import type { InTurn, Private, Turn } from './state.ts';
import { record, type Step, type World } from './world.ts';

export interface Ending {
  outcome: TurnOutcome;
  message?: string;
  error?: ErrorType;
}

const STOP_REASONS: Record<TurnOutcome, Exclude<StopReason['type'], 'requires_action'>> = {
  completed: 'end_turn',
  interrupted: 'end_turn',
  failed: 'retries_exhausted',
  timed_out: 'retries_exhausted',
  max_steps: 'retries_exhausted',
  budget_reached: 'budget_reached',
  refused: 'refusal',
};

const refusalMessage = ({ category, explanation }: StopDetails): string =>
  `The model refused to answer${category ? ` (${category})` : ''}. ${explanation ?? ''}`.trim();

export function timeLeftMs(turn: Turn, world: World): number | null {
  const timeout = turn.limits?.timeout_seconds;
  return timeout === undefined ? null : Math.ceil(timeout * 1000) - activeMsAt(turn, world.now);
}

export function endTurn(state: InTurn, { session, now }: World, ending: Ending): Step {
  const { turn } = state;
  const closing = closeBeforeEnd(state);
  if (closing) return closing;
  // A client that sees the turn end must find its files. The same ending is reached again afterwards.
  if (turn.uncollected) return chore('collect', true, null);
  const { outcome, error = 'unknown_error' } = ending;
  const details: StopDetails | null =
    outcome === 'refused' ? (turn.stopDetails ?? { type: 'refusal', category: null, explanation: null }) : null;
  const message = ending.message ?? (details && refusalMessage(details));
  const stop = STOP_REASONS[outcome];
  const failure: Draft[] =
    stop === 'retries_exhausted'
      ? [
          {
            type: 'session.error',
            error: { type: error, message: message ?? outcome, retry_status: { type: 'exhausted' } },
          },
        ]
      : [];
  const hidden: Private['turn.ended'] | undefined = turn.limits ? { activeMs: activeMsAt(turn, now) } : undefined;
  return record(
    ...failure,
    { type: 'turn.ended', outcome, message, steps: turn.steps, ...turn.spend, private: hidden },
    { type: 'session.usage', usage: sessionUsage(session.spend, session.activeMs), budget: session.budget },
    { type: 'session.status_idle', stop_reason: { type: stop }, stop_details: details },
  );
}
