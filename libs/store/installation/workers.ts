import type { Page, PageQuery, WorkerStatus } from '#protocol';
import type { Database } from '../database.ts';
import { byId, readCursor, toPage } from '../paging.ts';

const WORKERS = `
  SELECT id, pool, seen_at, seen_at > now() - $1 * interval '1 ms' AS alive, coalesce(turns, 0) AS turns
  FROM workers LEFT JOIN (
    SELECT lease_owner AS id, count(*)::int AS turns FROM sessions
    WHERE due_at IS NOT NULL AND lease_until > now() GROUP BY lease_owner
  ) AS driven USING (id)
  WHERE $2::text IS NULL OR id < $2 ORDER BY id DESC LIMIT $3`;

export class Workers {
  constructor(private readonly database: Database) {}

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
