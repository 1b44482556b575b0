import type { Page, PageQuery, WorkerStatus } from '#protocol';
import type { Database } from '../database.ts';
import { byId, readCursor, toPage } from '../paging.ts';
import type { SessionRef } from '../queue.ts';

const WORKERS = `
  SELECT id, pool, seen_at, seen_at > now() - $1 * interval '1 ms' AS alive, coalesce(turns, 0) AS turns
  FROM workers LEFT JOIN (
    SELECT lease_owner AS id, count(*)::int AS turns FROM sessions
    WHERE due_at IS NOT NULL AND lease_until > now() GROUP BY lease_owner
  ) AS driven USING (id)
  WHERE $2::text IS NULL OR id < $2 ORDER BY id DESC LIMIT $3`;

const HARNESSES = `
  SELECT s.tenant_id AS "tenantId", s.id AS "sessionId", s.harness_id AS "harnessId",
    s.archived_at IS NOT NULL OR t.suspended_at IS NOT NULL AS over
  FROM sessions s JOIN tenants t ON t.id = s.tenant_id
  WHERE s.harness_id IS NOT NULL
    AND (s.job_host = $1 OR s.job_host NOT IN (SELECT id FROM workers WHERE seen_at > now() - $2 * interval '1 ms'))`;

const TAKE_PURGES = `
  UPDATE purges SET due_at = now() + interval '1 minute' WHERE pool = $1 AND (tenant_id, session_id) IN (
    SELECT tenant_id, session_id FROM purges WHERE pool = $1 AND due_at <= now() ORDER BY due_at LIMIT 20 FOR UPDATE SKIP LOCKED)
  RETURNING tenant_id AS "tenantId", session_id AS "sessionId", tenant_number AS "tenantNumber", pool, mounts_only AS "mountsOnly"`;

interface Purge extends SessionRef {
  tenantNumber: number;
  pool: string;
  /** The session was archived, so its workspace stays. */
  mountsOnly: boolean;
}

export class Workers {
  constructor(private readonly database: Database) {}

  /** Each is put off for a minute, so that other workers leave it alone and a failed one is tried again. */
  takePurges(pool: string): Promise<Purge[]> {
    return this.database.query('all tenants', TAKE_PURGES, [pool]);
  }

  /** If the session was deleted while its mounts were being removed, its row stays for the rest. */
  async finishPurge({ tenantId, sessionId, pool, mountsOnly }: Purge): Promise<void> {
    const text = 'DELETE FROM purges WHERE tenant_id = $1 AND session_id = $2 AND pool = $3 AND mounts_only = $4';
    await this.database.query('all tenants', text, [tenantId, sessionId, pool, mountsOnly]);
  }

  /** The agent programs that the log has as live on this worker, or on one that has been silent for a whole lease. */
  harnessesToCheck(workerId: string, leaseMs: number): Promise<(SessionRef & { harnessId: string; over: boolean })[]> {
    return this.database.query('all tenants', HARNESSES, [workerId, leaseMs]);
  }

  /** Newest first. One that has been silent for longer than a lease is not alive. */
  async list(query: PageQuery, leaseMs: number): Promise<Page<WorkerStatus>> {
    const rows = await this.database.query<Omit<WorkerStatus, 'last_seen_at'> & { seen_at: Date }>(
      'all tenants',
      WORKERS,
      [leaseMs, readCursor(query.page)?.key, query.limit + 1],
    );
    const workers = rows.map(({ seen_at, ...worker }) => ({ ...worker, last_seen_at: seen_at.toISOString() }));
    return toPage(workers, query, byId);
  }
}
