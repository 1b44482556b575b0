import type { CallerCredential } from '../access/callers.cross-tenant.ts';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';

export interface KnownPreview {
  tenantId: string;
  sessionId: string;
  port: number;
  credential: CallerCredential;
  expiresAt: Date;
}

export class AllPreviews extends CrossTenant {
  /** Finds nothing once the link has expired, or its session is archived. */
  byLabel(label: string): Promise<KnownPreview | undefined> {
    return this.first(
      `SELECT p.tenant_id AS "tenantId", p.session_id AS "sessionId", p.port, p.credential, p.expires_at AS "expiresAt"
       FROM previews p JOIN sessions s ON (s.tenant_id, s.id) = (p.tenant_id, p.session_id)
       WHERE p.hash = $1 AND p.expires_at > now() AND s.archived_at IS NULL`,
      [hashToken(label)],
    );
  }
}
