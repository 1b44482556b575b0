/** A signal that aborts with `signal`, or after `ms`. */
export function withDeadline(signal: AbortSignal | undefined, ms: number): AbortSignal {
  const timeout = AbortSignal.timeout(ms);
  // Node 20 garbage-collects a timeout that only `AbortSignal.any` refers to, so it never fires. A listener keeps it
  // alive.
  timeout.addEventListener('abort', () => undefined, { once: true });
  return signal ? AbortSignal.any([signal, timeout]) : timeout;
}
