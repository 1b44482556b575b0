import type { Quotas } from '#protocol';
import type { SessionRef } from '../messaging/messages.ts';
import { poolOf, type QueryScope } from '../tenancy/scope.ts';

const FIRST_REMINDER_MS = 3000;

export interface DueSession extends SessionRef {
  epoch: number;
  quotas: Quotas;
  harnessWorker: string | null;
  /** A worker that has just run the session. */
  warmWorker?: string | null;
  waitedMs?: number;
}

/**
 * Asks for a worker to run the session. The queue drops a message whose id it already holds. The id includes the lease's
 * epoch, so that repeated requests merge, but one that arrives while the session's last run is finishing is kept. A
 * message can also be stuck with a worker that died before it took the lease, so the id changes each time the wait has
 * doubled.
 */
export async function enqueueSession(
  to: Pick<QueryScope, 'queues' | 'bus'>,
  due: DueSession,
  delayMs = 0,
): Promise<void> {
  const { tenantId, sessionId, epoch, quotas, harnessWorker, warmWorker, waitedMs = 0 } = due;
  if (harnessWorker) {
    // Only that worker may run the session, so it is notified directly. The bus cannot delay, so the sweeper handles
    // delays.
    if (delayMs <= 0) to.bus.publish('worker', harnessWorker, { type: 'wake', tenantId, sessionId });
    return;
  }
  if (warmWorker && delayMs <= 0) {
    // This saves the queue's round trips and a read of the whole log. If the offer is lost, the sweeper queues the session.
    to.bus.publish('worker', warmWorker, { type: 'offer', tenantId, sessionId, epoch, quotas });
    return;
  }
  const reminder = Math.floor(Math.log2(1 + waitedMs / FIRST_REMINDER_MS));
  const id = `${sessionId}-${epoch}-${reminder}`;
  const options = delayMs > 0 ? { jobId: `${id}-later`, delay: delayMs + 5 } : { jobId: id };
  await to.queues.add('turns', poolOf(quotas), { tenantId, sessionId }, options);
}
