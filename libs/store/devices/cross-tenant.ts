import type { SessionRef } from '../messaging/messages.ts';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { STRANDED } from './device-calls.ts';

export interface KnownDevice {
  tenantId: string;
  id: string;
  revoked: boolean;
  suspended: boolean;
}

const DEVICE = `
  SELECT d.tenant_id AS "tenantId", d.id, d.revoked_at IS NOT NULL AS revoked, t.suspended_at IS NOT NULL AS suspended
  FROM devices d JOIN tenants t ON t.id = d.tenant_id`;

/** These queries cross tenants because a device presents only a secret, and does not name its tenant. */
export class AllDevices extends CrossTenant {
  bySecret(kind: 'token' | 'credential', secret: string): Promise<KnownDevice | undefined> {
    return this.first(`${DEVICE} WHERE d.${kind}_hash = $1`, [hashToken(secret)]);
  }

  strandedCalls(): Promise<(SessionRef & { id: string })[]> {
    return this.query(`SELECT c.tenant_id AS "tenantId", c.session_id AS "sessionId", c.id
       FROM device_calls c JOIN devices d ON d.tenant_id = c.tenant_id AND d.id = c.device_id WHERE ${STRANDED} LIMIT 200`);
  }
}
