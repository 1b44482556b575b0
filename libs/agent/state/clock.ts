// The time that counts toward a run's timeout. The clock stops while the other side of a waiting call keeps time, since
// that side may be waiting for a person. When the answers come, it moves on by the longest time that they report.
import type { Turn } from './state.ts';

export const isClockStopped = ({ calls }: Turn): boolean =>
  calls.some(({ wait, answer, result }) => wait?.clockMs !== undefined && !answer && !result);

export const activeMsAt = (turn: Turn, now: number): number =>
  turn.activeMs + (isClockStopped(turn) ? 0 : now - (turn.runningSince ?? now));

/** Null if the turn has no timeout. */
export function timeLeftMs(turn: Turn, now: number): number | null {
  const timeout = turn.limits?.timeout_seconds;
  return timeout === undefined ? null : Math.ceil(timeout * 1000) - activeMsAt(turn, now);
}

/** The turn with its clock read at `now`, and put forward if it shows less than `atLeastMs`. */
export const clockedAt = (turn: Turn, now: number, atLeastMs = 0): Turn => ({
  ...turn,
  activeMs: Math.max(activeMsAt(turn, now), atLeastMs),
  runningSince: turn.runningSince === null ? null : now,
});
