import { NO_TOKENS, type UsageReport, type UsageSum } from '#protocol';
import { formatUsd } from '../../text/format.ts';

export type UsageMeasure = 'cost' | 'tokens';

const DAY_MS = 86_400_000;

export const COUNTERS = [
  { key: 'input_tokens', label: 'Input', color: 'var(--ink-blue)' },
  { key: 'cache_read_input_tokens', label: 'Cache read', color: 'var(--mantine-color-gray-5)' },
  { key: 'cache_creation_input_tokens', label: 'Cache write', color: 'var(--attention)' },
  { key: 'output_tokens', label: 'Output', color: 'var(--mantine-color-green-6)' },
] as const;

export const tokensOf = ({ usage }: UsageSum): number => COUNTERS.reduce((sum, { key }) => sum + usage[key], 0);

/** The cost of an unpriced request is shown as unknown, never as zero. */
export function costOf({ cost_usd, priced_cost_usd }: UsageSum): string {
  if (cost_usd !== null) return formatUsd(cost_usd);
  return priced_cost_usd > 0 ? `${formatUsd(priced_cost_usd)} + unpriced` : formatUsd(null);
}

const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

export const formatDay = (day: string): string =>
  new Date(day).toLocaleDateString('en-US', { month: 'short', day: 'numeric', timeZone: 'UTC' });

export const PERIODS = ['This month', 'Last month', 'Last 7 days', 'Last 30 days', 'Last 90 days'];

export function rangeOf(period: string): { from?: string; to?: string } {
  const now = new Date();
  const days = Number(/\d+/.exec(period)?.[0]);
  if (days) return { from: dayOf(now.getTime() - (days - 1) * DAY_MS), to: dayOf(now.getTime()) };
  return period === 'Last month' ? { to: dayOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth(), 0)) } : {};
}

const NOTHING: UsageSum = { requests: 0, unpriced_requests: 0, usage: NO_TOKENS, cost_usd: 0, priced_cost_usd: 0 };

/** Fills in the days without requests, which the report leaves out. */
export function everyDay({ from, to, by_day }: UsageReport): UsageReport['by_day'] {
  return Array.from({ length: (Date.parse(to) - Date.parse(from)) / DAY_MS + 1 }, (_, index) => {
    const day = dayOf(Date.parse(from) + index * DAY_MS);
    return by_day.find((sum) => sum.day === day) ?? { ...NOTHING, day };
  });
}
