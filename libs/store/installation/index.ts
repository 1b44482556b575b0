// Every query that looks across tenants lives in this folder.
import type { InstalledHarness, Actor, Page, PageQuery, Tenant } from '#protocol';
import type { Database } from '../database.ts';
import { byId, pageById, toPage } from '../paging.ts';
import type { SessionRef } from '../queue.ts';
import { DEFAULT_POOL, OPERATOR_TENANT } from '../scope.ts';
import { presentTenant } from '../tenant/account.ts';
import { FairScheduler, wakeWaiting, type Backlog, type SchedulerWorker, type Wakers } from './admission.ts';

export interface HeldLease extends SessionRef {
  epoch: number;
}

interface DueListing {
  tenantId: string;
  id: string;
}

const BATCH = 200;

const HEARTBEAT = `
  WITH seen AS (INSERT INTO workers (id, pool, seen_at, harnesses) VALUES ($1, $2, now(), $7) ON CONFLICT (id) DO UPDATE SET seen_at = now()),
    held AS (SELECT * FROM unnest($4::text[], $5::text[], $6::int[]) AS held (tenant_id, id, lease_epoch)),
    free AS (
      SELECT tenant_id, id FROM sessions s JOIN held USING (tenant_id, id, lease_epoch)
      WHERE lease_owner = $1 FOR NO KEY UPDATE OF s SKIP LOCKED),
    renewed AS (
      UPDATE sessions s SET lease_until = clock_timestamp() + $3 * interval '1 ms' FROM free
      WHERE s.tenant_id = free.tenant_id AND s.id = free.id RETURNING s.id)
  SELECT id AS "sessionId", lease_epoch AS epoch, last_seq AS "lastSeq", id IN (SELECT id FROM renewed) AS renewed
  FROM sessions JOIN held USING (tenant_id, id, lease_epoch) WHERE lease_owner = $1`;

// As a subquery, the choice could be made again for each row, and so take several providers.
const CLAIM_LISTING = `
  WITH due AS MATERIALIZED (
    SELECT p.tenant_id, p.id FROM providers p JOIN tenants t ON t.id = p.tenant_id
    WHERE p.listing_due_at <= now() AND t.suspended_at IS NULL AND p.tenant_id <> ALL($2)
    ORDER BY random() LIMIT 1 FOR NO KEY UPDATE OF p SKIP LOCKED)
  UPDATE providers p SET listing_due_at = now() + $1 * interval '1 ms' FROM due
  WHERE p.tenant_id = due.tenant_id AND p.id = due.id RETURNING p.tenant_id AS "tenantId", p.id`;

export class Installation {
  constructor(
    private readonly database: Database,
    private readonly wakers: Wakers,
  ) {}

  private query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.database.query<Row>('all tenants', text, values);
  }

  /** Takes a provider whose listing is due, and puts its next reading off, so that no other gateway takes it. */
  async claimListing(exceptTenants: string[], againAfterMs: number): Promise<DueListing | undefined> {
    return (await this.query<DueListing>(CLAIM_LISTING, [againAfterMs, exceptTenants]))[0];
  }

  async tenants(query: PageQuery, storageMb: number): Promise<Page<Tenant>> {
    const page = pageById({ NOT: { id: OPERATOR_TENANT } }, query);
    const rows = await this.database.transact('all tenants', async (tx) => tx.orm.tenant.findMany(page));
    return toPage(
      rows.map((row) => presentTenant(row, storageMb)),
      query,
      byId,
    );
  }

  /**
   * Returns the leases that the worker still has, with the length of their logs, and extends those whose session is not
   * locked. It waits for none, or one slow transaction would cost all the worker's sessions their commands.
   */
  heartbeat(
    worker: { id: string; pool: string; harnesses: InstalledHarness[] },
    held: HeldLease[],
    leaseMs: number,
  ): Promise<{ sessionId: string; epoch: number; lastSeq: number; renewed: boolean }[]> {
    return this.database.urgentQuery('all tenants', HEARTBEAT, [
      worker.id,
      worker.pool,
      leaseMs,
      held.map((lease) => lease.tenantId),
      held.map((lease) => lease.sessionId),
      held.map((lease) => lease.epoch),
      JSON.stringify(worker.harnesses),
    ]);
  }

  /** Extends one lease, waiting for its session's lock. False if the worker no longer has it. */
  async renewLease(workerId: string, { tenantId, sessionId, epoch }: HeldLease, leaseMs: number): Promise<boolean> {
    const renewed = await this.database.query(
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

  async liveWorkers(withinMs: number, pool?: string): Promise<number> {
    const text =
      "SELECT count(*)::int FROM workers WHERE seen_at > now() - $1 * interval '1 ms' AND ($2::text IS NULL OR pool = $2)";
    return (await this.query<{ count: number }>(text, [withinMs, pool]))[0]?.count ?? 0;
  }

  wakeWaiting(pool: string, roomFor: (tenantId: string) => number, tenantId?: string): Promise<Backlog> {
    return wakeWaiting(this.database, this.wakers, pool, roomFor, tenantId);
  }

  schedulerFor(taker: SchedulerWorker): FairScheduler {
    return new FairScheduler(this.database, taker);
  }

  sessionsWithExpiredApprovals(): Promise<SessionRef[]> {
    return this.query(
      `SELECT tenant_id AS "tenantId", session_id AS "sessionId" FROM approvals
       WHERE status = 'pending' AND expires_at <= now() GROUP BY tenant_id, session_id
       ORDER BY row_number() OVER (PARTITION BY tenant_id) LIMIT ${BATCH}`,
    );
  }

  /** OAuth refreshes whose process has just died. An older one waits for its token's next use. */
  abandonedRefreshes(): Promise<{ tenantId: string; vaultId: string; id: string }[]> {
    return this.query(
      `SELECT tenant_id AS "tenantId", vault_id AS "vaultId", c.id FROM vault_credentials c JOIN tenants t ON t.id = tenant_id
       WHERE refreshing_until BETWEEN now() - interval '10 minutes' AND now() AND archived_at IS NULL AND suspended_at IS NULL LIMIT ${BATCH}`,
    );
  }

  /** The jobs that Postgres believes this worker to be running, and whether each should stop. */
  jobsOf(workerId: string): Promise<(SessionRef & { id: string; stopRequester: Actor | null; suspended: boolean })[]> {
    return this.query(
      `SELECT j.tenant_id AS "tenantId", j.session_id AS "sessionId", j.id, j.stop_requester AS "stopRequester", t.suspended_at IS NOT NULL AS suspended
       FROM jobs j JOIN tenants t ON t.id = j.tenant_id WHERE j.worker_id = $1 AND j.ended_at IS NULL`,
      [workerId],
    );
  }

  /** A worker that has been silent for a whole lease has had its sandboxes killed by its watchdog. */
  sessionsOfSilentHosts(leaseMs: number): Promise<(SessionRef & { workerId: string })[]> {
    return this.query(
      `SELECT DISTINCT tenant_id AS "tenantId", session_id AS "sessionId", worker_id AS "workerId" FROM jobs
       WHERE ended_at IS NULL AND worker_id NOT IN (SELECT id FROM workers WHERE seen_at > now() - $1 * interval '1 ms') LIMIT ${BATCH}`,
      [leaseMs],
    );
  }

  /** Sessions with no parent in which nothing has happened for `days`, and nothing is under way. */
  unusedSessions(pool: string, days: number): Promise<SessionRef[]> {
    return this.query(
      `SELECT s.tenant_id AS "tenantId", s.id AS "sessionId" FROM sessions s JOIN tenants t ON t.id = s.tenant_id
       WHERE s.updated_at < now() - $2 * interval '24 hours' AND coalesce(t.quotas ->> 'pool', '${DEFAULT_POOL}') = $1
         AND s.parent_id IS NULL AND s.turn_id IS NULL AND s.queued_inputs = 0 AND s.running_jobs = 0 LIMIT ${BATCH}`,
      [pool, days],
    );
  }

  /** Deletes rows that nothing can use any more. */
  async forgetExpired(): Promise<void> {
    await this.query(
      `WITH keys AS (DELETE FROM idempotency_keys WHERE expires_at <= now()),
         tickets AS (DELETE FROM socket_tickets WHERE expires_at <= now()),
         receipts AS (DELETE FROM commit_receipts WHERE created_at < now() - interval '1 hour'),
         grants AS (DELETE FROM grants WHERE expires_at <= now())
       DELETE FROM workers WHERE seen_at < now() - interval '1 day'`,
    );
    // A few at a time, since each may have many chunks.
    const files = `DELETE FROM files WHERE (tenant_id, id) IN (
      SELECT tenant_id, id FROM files WHERE expires_at <= now() LIMIT 10 FOR UPDATE SKIP LOCKED) RETURNING id`;
    while ((await this.query(files)).length > 0);
  }
}
