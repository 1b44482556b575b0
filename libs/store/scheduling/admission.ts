import { quotaInForce } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import { poolOf, type QueryScope } from '../tenancy/scope.ts';

/**
 * Counting a tenant's turns costs a lock and a query. With the default cap, a worker skips it up to this many of the
 * tenant's turns.
 */
const UNCOUNTED_TURNS = 32;

const DUE =
  '(SELECT count(*)::int FROM (SELECT FROM sessions WHERE tenant_id = $1 AND due_at IS NOT NULL LIMIT $2::bigint + 1) due)';

// A session is due from before its admission until its release. So while the cap has room for all that are due, admissions
// cannot exceed it, and they share the lock. Otherwise they take turns, so that each counts the leases of those before it.
const LOCK_TURNS = `
  SELECT shared, CASE WHEN shared THEN pg_advisory_xact_lock_shared(key) ELSE pg_advisory_xact_lock(key) END
  FROM (SELECT hashtextextended('turns of ' || $1, 0) AS key, ${DUE} <= $2 AS shared OFFSET 0) AS tenant`;

const COUNT_TURNS = `
  SELECT ${DUE} AS due, count(*)::int AS running FROM sessions WHERE tenant_id = $1 AND due_at IS NOT NULL AND lease_until > $3`;

export interface AdmittingWorker {
  id: string;
  pool: string;
  /** How many of the tenant's turns the worker has, this one included. */
  turns: number;
}

/** Whether this worker may take the session's lease now, given the tenant's pool, suspension and cap. */
export async function admits({ tx, tenantId }: QueryScope, log: SessionLog, worker: AdmittingWorker): Promise<boolean> {
  const { quotas, suspended } = log.tenant;
  const { dueAt, harnessWorker } = log.session;
  const ours = harnessWorker ? harnessWorker === worker.id : poolOf(quotas) === worker.pool;
  if (!dueAt || dueAt > log.now || log.leased || suspended || !ours) return false;
  const cap = quotaInForce(quotas, 'max_concurrent_turns');
  if (cap === null || (quotas.max_concurrent_turns === undefined && worker.turns <= UNCOUNTED_TURNS)) return true;
  const [[lock], [count]] = await Promise.all([
    tx.query<{ shared: boolean }>(LOCK_TURNS, [tenantId, cap]),
    tx.query<{ due: number; running: number }>(COUNT_TURNS, [tenantId, cap, log.now]),
  ]);
  return count !== undefined && (lock?.shared ? count.due <= cap : count.running < cap);
}
