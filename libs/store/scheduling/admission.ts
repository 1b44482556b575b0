import { quotaInForce } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import { poolOf, type QueryScope } from '../tenancy/scope.ts';

/**
 * Counting a tenant's turns costs a lock and a query. With the default cap, a worker skips it up to this many of the
 * tenant's turns.
 */
const UNCOUNTED_TURNS = 32;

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
  tx.lock(`turns of ${tenantId}`);
  const [running] = await tx.query<{ count: number }>(
    'SELECT count(*)::int FROM sessions WHERE tenant_id = $1 AND due_at IS NOT NULL AND lease_until > $2',
    [tenantId, log.now],
  );
  return (running?.count ?? 0) < cap;
}
