/** A signal that aborts with `signal`, or after `ms`. */
export function withDeadline(signal: AbortSignal | undefined, ms: number): AbortSignal {
  const timeout = AbortSignal.timeout(ms);
  // Node 20 collects a timeout that only `AbortSignal.any` refers to, and it then never fires. A listener keeps it.
  timeout.addEventListener('abort', () => undefined, { once: true });
  return signal ? AbortSignal.any([signal, timeout]) : timeout;
}
