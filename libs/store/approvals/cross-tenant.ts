import type { SessionRef } from '../messaging/messages.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';

export class AllApprovals extends CrossTenant {
  sessionsWithExpired(): Promise<SessionRef[]> {
    return this.query(
      `SELECT tenant_id AS "tenantId", session_id AS "sessionId" FROM approvals
       WHERE status = 'pending' AND expires_at <= now() GROUP BY tenant_id, session_id
       ORDER BY row_number() OVER (PARTITION BY tenant_id) LIMIT 200`,
    );
  }
}
