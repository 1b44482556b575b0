import { at, listAt, parseRetryAfter } from '#protocol';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
// A longer wait would overflow a timer or a date, and this is already above every limit on waiting.
const MAX_WAIT_MS = 2 ** 31 - 1;

/** How long the provider asks us to wait: by header, else in Google's `retryDelay`, else in the error's message. */
export function retryAfterMs(headers: Headers, error: unknown, detail: string): number | undefined {
  const stated = listAt(error, 'details').map((entry) => at(entry, 'retryDelay'));
  const spoken = /(?:try again|retry) in ((?:\d{1,9}(?:\.\d{1,12})?(?:ms|s|m|h))+)\b/i.exec(detail)?.[1];
  const duration = [...stated, spoken].find((found) => typeof found === 'string');
  const wait = parseRetryAfter(headers) ?? (duration === undefined ? undefined : durationMs(duration.slice(0, 100)));
  return wait === undefined ? undefined : Math.min(Math.ceil(wait), MAX_WAIT_MS);
}

/** Reads durations such as 20ms, 1.5s and 6m0s. */
function durationMs(text: string): number | undefined {
  const terms = [...text.toLowerCase().matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/g)];
  if (terms.length === 0) return undefined;
  return terms.reduce((sum, [, amount, unit = 's']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}
