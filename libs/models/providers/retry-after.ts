import { at, listAt } from '#protocol';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const NUMBER = /^\d+(\.\d+)?$/;
// A longer wait would overflow a timer or a date, and is over every limit on waiting as it is.
const MAX_WAIT_MS = 2 ** 31 - 1;

/** How long the provider asks us to wait: by header, else in Google's `retryDelay`, else in the error's words. */
export function retryAfterMs(headers: Headers, error: unknown, detail: string): number | undefined {
  const stated = listAt(error, 'details').map((entry) => at(entry, 'retryDelay'));
  const spoken = /(?:try again|retry) in ((?:\d{1,9}(?:\.\d{1,12})?(?:ms|s|m|h))+)\b/i.exec(detail)?.[1];
  const duration = [...stated, spoken].find((found) => typeof found === 'string');
  const wait = fromHeaders(headers) ?? (duration === undefined ? undefined : durationMs(duration));
  return wait === undefined ? undefined : Math.min(Math.ceil(wait), MAX_WAIT_MS);
}

function fromHeaders(headers: Headers): number | undefined {
  const milliseconds = headers.get('retry-after-ms') ?? '';
  if (NUMBER.test(milliseconds)) return Number(milliseconds);
  const after = headers.get('retry-after') ?? '';
  if (NUMBER.test(after)) return Number(after) * 1000;
  const until = httpDate(after);
  // The provider's own clock is the one that its date refers to.
  return until === undefined ? undefined : Math.max(0, until - (httpDate(headers.get('date') ?? '') ?? Date.now()));
}

/** All three HTTP date forms begin with the weekday and are in GMT, though the oldest does not say so. */
function httpDate(text: string): number | undefined {
  const time = /^[A-Za-z]{3}/.test(text) ? Date.parse(text.endsWith('GMT') ? text : `${text} GMT`) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Reads durations such as 20ms, 1.5s and 6m0s. */
function durationMs(text: string): number | undefined {
  const terms = [
    ...text
      .slice(0, 100)
      .toLowerCase()
      .matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/g),
  ];
  if (terms.length === 0) return undefined;
  return terms.reduce((sum, [, amount, unit = 's']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}
