// Which session may have a worker, and when: pools, suspension and tenants' caps are all decided here.
import type { Quotas } from '#protocol';
import type { Database } from '../database.ts';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRef } from '../queue.ts';
import { DEFAULT_POOL, type Scope } from '../scope.ts';

interface Waiting extends SessionRef {
  epoch: number;
  quotas: Quotas;
  jobHost: string | null;
  waitedMs?: number;
}

export type Wakers = Pick<Scope, 'queues' | 'bus'>;

const SWEEP_BATCH = 500;
const FIRST_REMINDER_MS = 3000;

export const poolOf = (quotas: Quotas): string => quotas.pool ?? DEFAULT_POOL;

/**
 * The job's id holds the lease's epoch. Wake-ups for one wait therefore merge, while one that arrives as the session's
 * last job is finishing is a new job and is not dropped. A job can also be stuck with a worker that died before it took
 * the lease, so the id changes each time the wait has doubled.
 */
export async function wake({ queues, bus }: Wakers, waiting: Waiting, delayMs = 0): Promise<void> {
  const { tenantId, sessionId, epoch, quotas, jobHost, waitedMs = 0 } = waiting;
  if (jobHost) {
    // Only that worker may take it, so there is no queue to share. A wake-up for later is left to the sweeper.
    if (delayMs <= 0) bus.publish('worker', jobHost, { type: 'wake', tenantId, sessionId });
    return;
  }
  const reminder = Math.floor(Math.log2(1 + waitedMs / FIRST_REMINDER_MS));
  const jobId = `${sessionId}-${epoch}-${reminder}`;
  const options = delayMs > 0 ? { jobId: `${jobId}-later`, delay: delayMs + 5 } : { jobId };
  await queues.add('turns', poolOf(quotas), { tenantId, sessionId }, options);
}

/** Whether this worker may take the session's lease now. */
export async function admits(
  { tx, tenantId }: Scope,
  log: SessionLog,
  worker: { id: string; pool: string },
): Promise<boolean> {
  const { quotas, suspended } = log.tenant;
  const { dueAt, jobHost } = log.session;
  const ours = jobHost ? jobHost === worker.id : poolOf(quotas) === worker.pool;
  if (!dueAt || dueAt > log.now || log.leased || suspended || !ours) return false;
  if (quotas.max_concurrent_turns === undefined) return true;
  tx.lock(`turns of ${tenantId}`);
  const [driven] = await tx.query<{ count: number }>(
    'SELECT count(*)::int FROM sessions WHERE tenant_id = $1 AND due_at IS NOT NULL AND lease_until > $2',
    [tenantId, log.now],
  );
  return (driven?.count ?? 0) < quotas.max_concurrent_turns;
}

const WAITING = `
  SELECT "tenantId", "sessionId", epoch, quotas, "jobHost", extract(epoch FROM now() - since)::float8 * 1000 AS "waitedMs" FROM (
    SELECT s.tenant_id AS "tenantId", s.id AS "sessionId", s.lease_epoch AS epoch, t.quotas, s.job_host AS "jobHost", s.due_at, driven,
      greatest(s.due_at, s.lease_until) AS since,
      row_number() OVER (PARTITION BY s.tenant_id ORDER BY driven DESC, s.due_at) AS place
    FROM sessions s JOIN tenants t ON t.id = s.tenant_id, LATERAL coalesce(s.lease_until > now(), false) AS driven
    WHERE s.due_at <= now() AND t.suspended_at IS NULL AND coalesce(t.quotas ->> 'pool', '${DEFAULT_POOL}') = $1
      AND ($2::text IS NULL OR s.tenant_id = $2)
  ) AS due
  WHERE NOT driven AND place <= coalesce((quotas ->> 'max_concurrent_turns')::int, place)
  ORDER BY place, due_at LIMIT ${SWEEP_BATCH}`;

/**
 * Queues whatever is due, not being driven and within its tenant's cap, taking the tenants in turn.
 * Resolves to the longest that any of those has waited for the queue, in milliseconds.
 */
export async function wakeWaiting(
  database: Database,
  wakers: Wakers,
  pool: string,
  tenantId?: string,
): Promise<number> {
  const reach = tenantId ? { tenantId } : 'all tenants';
  const waiting = await database.query<Required<Waiting>>(reach, WAITING, [pool, tenantId]);
  for (const session of waiting) await wake(wakers, session);
  return Math.max(0, ...waiting.map(({ waitedMs, jobHost }) => (jobHost ? 0 : waitedMs)));
}
