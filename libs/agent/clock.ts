// The time that counts toward a run's timeout. It stands still while children work, since they may be waiting for a
// person, and then moves on by as much as the slowest of them was active. Each child is given only the time that is left.
import type { Turn } from './state.ts';

export const waitsForChild = ({ calls }: Turn): boolean =>
  calls.some(({ delegatedAtMs, answer, result }) => delegatedAtMs !== undefined && !answer && !result);

export const activeMsAt = (turn: Turn, now: number): number =>
  turn.activeMs + (waitsForChild(turn) ? 0 : now - (turn.runningSince ?? now));

/** The turn with its clock read at `now`, and put forward if it shows less than `atLeastMs`. */
export const clockedAt = (turn: Turn, now: number, atLeastMs = 0): Turn => ({
  ...turn,
  activeMs: Math.max(activeMsAt(turn, now), atLeastMs),
  runningSince: turn.runningSince === null ? null : now,
});
