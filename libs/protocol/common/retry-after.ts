const NUMBER = /^\d+(\.\d+)?$/;

/**
 * How many milliseconds a response asks its client to wait, or undefined if it does not say. This reads `retry-after-ms`,
 * and else `retry-after` as seconds or as a date. The result is never negative, but has no upper bound: the caller sets one.
 */
export function parseRetryAfter(headers: Pick<Headers, 'get'>): number | undefined {
  const milliseconds = headers.get('retry-after-ms') ?? '';
  if (NUMBER.test(milliseconds)) return Number(milliseconds);
  const after = headers.get('retry-after') ?? '';
  if (NUMBER.test(after)) return Number(after) * 1000;
  const until = parseHttpDate(after);
  // The date refers to the server's clock, which may differ from ours.
  const now = parseHttpDate(headers.get('date') ?? '') ?? Date.now();
  return until === undefined ? undefined : Math.max(0, until - now);
}

/** All three HTTP date forms begin with the weekday and are in GMT, though the oldest does not say so. */
function parseHttpDate(text: string): number | undefined {
  const time = /^[A-Za-z]{3}/.test(text) ? Date.parse(text.endsWith('GMT') ? text : `${text} GMT`) : NaN;
  return Number.isNaN(time) ? undefined : time;
}
