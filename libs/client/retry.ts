import { parseRetryAfter } from '#protocol';

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 10_000;
const LONGEST_RETRY_AFTER_MS = 60_000;
const RETRYABLE_STATUSES = [408, 429, 502, 503, 504];

/** Doubles with each failure. The jitter keeps the clients of a gateway that died from coming back all at once. */
export function backoff(failures: number): number {
  return Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}

/**
 * How long to wait before sending a refused request again, or null if it should not be.
 * @param repeatable Whether a repeat is harmless even if the first try took effect, which a proxy's 502 leaves open.
 */
export function retryDelay({ status, headers }: Response, failures: number, repeatable: boolean): number | null {
  const advice = headers.get('x-should-retry');
  if (advice === null ? !repeatable || !RETRYABLE_STATUSES.includes(status) : advice !== 'true') return null;
  const asked = parseRetryAfter(headers) ?? 0;
  if (asked > LONGEST_RETRY_AFTER_MS) return null;
  return Math.max(asked, backoff(failures));
}

/** Sleeps for `ms`. Resolves early, and does not reject, when the signal aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener('abort', end);
  });
}

/**
 * A string that is equal for equal inputs. A file is identified by its name, size and time, which stay the same when it
 * is chosen again.
 */
export function fingerprintOf(input: unknown): string {
  return JSON.stringify([input], (_name, value: unknown) => {
    if (!(value instanceof Blob)) return value;
    // Only its bytes could identify a bare blob, so it never counts as a repeat.
    if (!(value instanceof File)) return newIdempotencyKey();
    return [Reflect.get(value, 'webkitRelativePath'), value.name, value.size, value.lastModified];
  });
}

/** This avoids `crypto.randomUUID`, which a page served over plain HTTP lacks. */
export function newIdempotencyKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
