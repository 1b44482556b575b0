import type { SessionRef } from '../messaging/messages.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { POOL } from '../tenancy/scope.ts';

const TAKE_PURGES = `
  UPDATE purges SET due_at = now() + interval '1 minute' WHERE pool = $1 AND (tenant_id, session_id) IN (
    SELECT tenant_id, session_id FROM purges WHERE pool = $1 AND due_at <= now() ORDER BY due_at LIMIT 20 FOR UPDATE SKIP LOCKED)
  RETURNING tenant_id AS "tenantId", session_id AS "sessionId", tenant_number AS "tenantNumber", pool, mounts_only AS "mountsOnly"`;

/** A session whose folders the workers of a pool must remove. */
interface Purge extends SessionRef {
  tenantNumber: number;
  pool: string;
  /** The session was archived, so its workspace stays. */
  mountsOnly: boolean;
}

/** Finds and deletes what is no longer needed. */
export class Retention extends CrossTenant {
  /** Each purge is postponed for a minute, so that other workers leave it alone and a failed one is tried again. */
  takePurges(pool: string): Promise<Purge[]> {
    return this.query(TAKE_PURGES, [pool]);
  }

  /** If the session was deleted while its mounts were being removed, the row stays, so that its workspace is removed too. */
  async finishPurge({ tenantId, sessionId, pool, mountsOnly }: Purge): Promise<void> {
    const text = 'DELETE FROM purges WHERE tenant_id = $1 AND session_id = $2 AND pool = $3 AND mounts_only = $4';
    await this.query(text, [tenantId, sessionId, pool, mountsOnly]);
  }

  /** Root sessions in which nothing has happened for `days`, and nothing is under way. */
  unusedSessions(pool: string, days: number): Promise<SessionRef[]> {
    return this.query(
      `SELECT s.tenant_id AS "tenantId", s.id AS "sessionId" FROM sessions s JOIN tenants t ON t.id = s.tenant_id
       WHERE s.updated_at < now() - $2 * interval '24 hours' AND ${POOL} = $1
         AND s.parent_id IS NULL AND s.turn_id IS NULL AND s.queued_inputs = 0 AND s.running_jobs = 0 LIMIT 200`,
      [pool, days],
    );
  }

  /** Deletes rows that nothing can use any more. */
  async deleteExpired(): Promise<void> {
    await this.query(
      `WITH keys AS (DELETE FROM idempotency_keys WHERE expires_at <= now()),
         tickets AS (DELETE FROM socket_tickets WHERE expires_at <= now()),
         receipts AS (DELETE FROM commit_receipts WHERE created_at < now() - interval '1 hour'),
         grants AS (DELETE FROM grants WHERE expires_at <= now())
       DELETE FROM workers WHERE seen_at < now() - interval '1 day'`,
    );
    // Files are deleted a few at a time, since each may have many chunks.
    const files = `DELETE FROM files WHERE (tenant_id, id) IN (
      SELECT tenant_id, id FROM files WHERE expires_at <= now() LIMIT 10 FOR UPDATE SKIP LOCKED) RETURNING id`;
    while ((await this.query(files)).length > 0);
  }
}
