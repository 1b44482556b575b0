import type { SessionRef, Store } from '#store';
import { POLL_MS } from './wakeup.ts';

interface Reader extends SessionRef {
  /** Undefined if the session has been deleted. */
  onLastSeq(lastSeq: number | undefined): void;
}

const pollers = new Map<string, { readers: Set<Reader>; timer: NodeJS.Timeout }>();

async function poll(store: Store, tenantId: string, readers: Reader[]): Promise<void> {
  const ids = [...new Set(readers.map(({ sessionId }) => sessionId))];
  const lastSeqs = await store.tenant(tenantId, (tx) => tx.sessions.lastSeqs(ids));
  for (const reader of readers) reader.onLastSeq(lastSeqs.get(reader.sessionId));
}

/** Makes up for lost hints with one timed query for all of a tenant's readers, so that an idle one costs next to nothing. */
export function pollLog(store: Store, reader: Reader, signal: AbortSignal): void {
  if (signal.aborted) return;
  const { tenantId } = reader;
  const readers = pollers.get(tenantId)?.readers ?? new Set<Reader>();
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
