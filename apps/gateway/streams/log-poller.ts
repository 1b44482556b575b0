import type { SessionRef, Store } from '#store';
import { POLL_MS } from './wakeup.ts';

interface LogReader extends SessionRef {
  /** Undefined if the session has been deleted. */
  onLastSeq(lastSeq: number | undefined): void;
}

const pollers = new Map<string, { readers: Set<LogReader>; timer: NodeJS.Timeout }>();

async function poll(store: Store, tenantId: string, readers: LogReader[]): Promise<void> {
  const ids = [...new Set(readers.map(({ sessionId }) => sessionId))];
  const lastSeqs = await store.tenant(tenantId, (tx) => tx.sessions.lastSeqs(ids));
  for (const reader of readers) reader.onLastSeq(lastSeqs.get(reader.sessionId));
}

/** Polls for events whose notification was lost. All of a tenant's readers share one query, so idle ones are cheap. */
export function pollLog(store: Store, reader: LogReader, signal: AbortSignal): void {
  if (signal.aborted) return;
  const { tenantId } = reader;
  const readers = pollers.get(tenantId)?.readers ?? new Set<LogReader>();
  // After a failure the next tick tries again.
  const tick = (): void => void poll(store, tenantId, [...readers]).catch(() => undefined);
  const timer = pollers.get(tenantId)?.timer ?? setInterval(tick, POLL_MS);
  pollers.set(tenantId, { readers: readers.add(reader), timer });
  signal.addEventListener('abort', () => {
    readers.delete(reader);
    if (readers.size > 0) return;
    clearInterval(timer);
    pollers.delete(tenantId);
  });
}
