import type { Usage } from '#agent';

// Far above any real request, and low enough to fit a 32-bit column.
const MAX_COUNT = 1_000_000_000;

const count = (value: unknown): number =>
  typeof value === 'number' && value > 0 ? Math.min(Math.round(value), MAX_COUNT) : 0;

/** No request reads nothing, so a report of all zeros is no report. */
export function usageOf(reported: Record<keyof Usage, unknown>): Usage | null {
  const usage = {
    input: count(reported.input),
    cacheRead: count(reported.cacheRead),
    cacheWrite: count(reported.cacheWrite),
    output: count(reported.output),
  };
  return Object.values(usage).some(Boolean) ? usage : null;
}
