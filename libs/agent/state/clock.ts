// The time that counts toward a run's timeout. Remote work may itself be waiting for a person, so it can report its own
// active time. The clock stops while such work runs, and then moves on by the longest time that was reported.
import type { TurnState } from './state.ts';

export const isClockStopped = ({ calls }: TurnState): boolean =>
  calls.some(({ wait, answer, result }) => wait?.clockMs !== undefined && !answer && !result);

export const activeMsAt = (turn: TurnState, now: number): number =>
  turn.activeMs + (isClockStopped(turn) ? 0 : now - (turn.runningSince ?? now));

/** Null if the turn has no timeout. */
export function timeLeftMs(turn: TurnState, now: number): number | null {
  const timeout = turn.limits?.timeout_seconds;
  return timeout === undefined ? null : Math.ceil(timeout * 1000) - activeMsAt(turn, now);
}

/** The turn with its clock read at `now`, and put forward if it shows less than `atLeastMs`. */
export const clockedAt = (turn: TurnState, now: number, atLeastMs = 0): TurnState => ({
  ...turn,
  activeMs: Math.max(activeMsAt(turn, now), atLeastMs),
  runningSince: turn.runningSince === null ? null : now,
});
