import type { Actor, Page, PageQuery, WorkerStatus } from '#protocol';
import type { SessionRef } from '../messaging/messages.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf, JOIN_ROOT_OF_S, POOL } from '../tenancy/scope.ts';
import { byId, readCursor, toPage } from '../tenancy/paging.ts';

export interface HeldLease extends SessionRef {
  epoch: number;
}

export type JobToCheck = SessionRef & { id: string; stopRequester: Actor | null; suspended: boolean };
export type HarnessToCheck = SessionRef & { id: string; mustStop: boolean };
export type TerminalToCheck = SessionRef & { id: string; isAlive: boolean };

const HEARTBEAT = `
  WITH seen AS (INSERT INTO workers (id, pool, seen_at) VALUES ($1, $2, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now()),
    held AS (SELECT * FROM unnest($4::text[], $5::text[], $6::int[]) AS held (tenant_id, id, lease_epoch)),
    free AS (
      SELECT tenant_id, id FROM sessions s JOIN held USING (tenant_id, id, lease_epoch)
      WHERE lease_owner = $1 FOR NO KEY UPDATE OF s SKIP LOCKED),
    renewed AS (
      UPDATE sessions s SET lease_until = clock_timestamp() + $3 * interval '1 ms' FROM free
      WHERE s.tenant_id = free.tenant_id AND s.id = free.id RETURNING s.id)
  SELECT id AS "sessionId", lease_epoch AS epoch, last_seq AS "lastSeq", id IN (SELECT id FROM renewed) AS renewed
  FROM sessions JOIN held USING (tenant_id, id, lease_epoch) WHERE lease_owner = $1`;

const WORKERS = `
  SELECT id, pool, seen_at, seen_at > now() - $1 * interval '1 ms' AS alive, coalesce(turns, 0) AS turns
  FROM workers LEFT JOIN (
    SELECT lease_owner AS id, count(*)::int AS turns FROM sessions
    WHERE due_at IS NOT NULL AND lease_until > now() GROUP BY lease_owner
  ) AS running USING (id)
  WHERE $2::text IS NULL OR id < $2 ORDER BY id DESC LIMIT $3`;

const hereOrSilent = (host: string): string =>
  `(${host} = $1 OR ${host} NOT IN (SELECT id FROM workers WHERE seen_at > now() - $2 * interval '1 ms'))`;

const JOBS = `
  SELECT j.tenant_id AS "tenantId", j.session_id AS "sessionId", j.id, j.stop_requester AS "stopRequester",
    t.suspended_at IS NOT NULL AS suspended
  FROM jobs j JOIN tenants t ON t.id = j.tenant_id WHERE j.ended_at IS NULL AND ${hereOrSilent('j.worker_id')}`;

const COMMANDS = `
  SELECT c.tenant_id AS "tenantId", c.session_id AS "sessionId", c.id
  FROM waiting_commands c WHERE c.worker_id IS NOT NULL AND ${hereOrSilent('c.worker_id')}`;

const TERMINALS = `
  SELECT x.tenant_id AS "tenantId", x.session_id AS "sessionId", x.id, x.alive_until > now() AS "isAlive"
  FROM terminals x ${joinTenantOf('x')}
  WHERE ${POOL} = $3 AND (x.worker_id IS NULL OR ${hereOrSilent('x.worker_id')})`;

// A runner that is draining waits for its harness processes, so those are stopped once they are between turns. So does a rewind.
const HARNESSES = `
  SELECT s.tenant_id AS "tenantId", s.id AS "sessionId", s.harness_id AS id,
    s.archived_at IS NOT NULL OR t.suspended_at IS NOT NULL OR 
      s.turn_id IS NULL AND coalesce(r.draining OR s.rewinding_until > now(), false) AS "mustStop"
  FROM sessions s JOIN tenants t ON t.id = s.tenant_id ${JOIN_ROOT_OF_S} LEFT JOIN runners r ON r.id = root.runner_id
  WHERE s.harness_id IS NOT NULL AND ${hereOrSilent('s.harness_worker')}`;

export class Workers extends CrossTenant {
  /**
   * Returns the leases that the worker still holds, with the length of their logs, and extends those whose session is not
   * locked. It skips locked sessions, or one slow transaction would make all the worker's leases expire.
   */
  heartbeat(
    worker: { id: string; pool: string },
    held: HeldLease[],
    leaseMs: number,
  ): Promise<{ sessionId: string; epoch: number; lastSeq: number; renewed: boolean }[]> {
    return this.services.database.urgentQuery('all tenants', HEARTBEAT, [
      worker.id,
      worker.pool,
      leaseMs,
      held.map((lease) => lease.tenantId),
      held.map((lease) => lease.sessionId),
      held.map((lease) => lease.epoch),
    ]);
  }

  /** Extends one lease, waiting for its session's lock. Resolves to false if the worker no longer holds the lease. */
  async renewLease(workerId: string, { tenantId, sessionId, epoch }: HeldLease, leaseMs: number): Promise<boolean> {
    const renewed = await this.services.database.query(
      { tenantId },
      `UPDATE sessions SET lease_until = clock_timestamp() + $5 * interval '1 ms'
       WHERE tenant_id = $1 AND id = $2 AND lease_epoch = $3 AND lease_owner = $4 RETURNING id`,
      [tenantId, sessionId, epoch, workerId, leaseMs],
    );
    return renewed.length > 0;
  }

  async retire(workerId: string): Promise<void> {
    await this.query('DELETE FROM workers WHERE id = $1', [workerId]);
  }

  async countLive(withinMs: number): Promise<number> {
    const text = "SELECT count(*)::int FROM workers WHERE seen_at > now() - $1 * interval '1 ms'";
    return (await this.first<{ count: number }>(text, [withinMs]))?.count ?? 0;
  }

  /** The jobs that the log has as running, and that this worker or a silent one follows. */
  jobsToCheck(workerId: string, leaseMs: number): Promise<JobToCheck[]> {
    return this.query(JOBS, [workerId, leaseMs]);
  }

  /** The waiting commands that this worker should be following, and those of a silent one. */
  commandsToCheck(workerId: string, leaseMs: number): Promise<(SessionRef & { id: string })[]> {
    return this.query(COMMANDS, [workerId, leaseMs]);
  }

  /** The open terminals of this pool whose network this worker serves, or a silent one, or none. */
  terminalsToCheck(workerId: string, leaseMs: number, pool: string): Promise<TerminalToCheck[]> {
    return this.query(TERMINALS, [workerId, leaseMs, pool]);
  }

  /** The harness processes that the log has as running on this worker, or on a silent one. */
  harnessesToCheck(workerId: string, leaseMs: number): Promise<HarnessToCheck[]> {
    return this.query(HARNESSES, [workerId, leaseMs]);
  }

  /** Newest first. A worker that has been silent for longer than a lease is shown as not alive. */
  async list(query: PageQuery, leaseMs: number): Promise<Page<WorkerStatus>> {
    const values = [leaseMs, readCursor(query.page)?.key, query.limit + 1];
    const rows = await this.query<Omit<WorkerStatus, 'last_seen_at'> & { seen_at: Date }>(WORKERS, values);
    const workers = rows.map(({ seen_at, ...worker }) => ({ ...worker, last_seen_at: seen_at.toISOString() }));
    return toPage(workers, query, byId);
  }
}
