import type { Database } from '../database.ts';
import type { SessionRef } from '../queue.ts';
import { hashToken } from '../secrets.ts';
import { STRANDED } from '../tenant/device-calls.ts';

export interface KnownDevice {
  tenantId: string;
  id: string;
  revoked: boolean;
  suspended: boolean;
}

const DEVICE = `
  SELECT d.tenant_id AS "tenantId", d.id, d.revoked_at IS NOT NULL AS revoked, t.suspended_at IS NOT NULL AS suspended
  FROM devices d JOIN tenants t ON t.id = d.tenant_id`;

/** A device presents a secret, and no tenant. */
export class AllDevices {
  constructor(private readonly database: Database) {}

  async bySecret(kind: 'token' | 'credential', secret: string): Promise<KnownDevice | undefined> {
    const text = `${DEVICE} WHERE d.${kind}_hash = $1`;
    return (await this.database.query<KnownDevice>('all tenants', text, [hashToken(secret)]))[0];
  }

  sessionsWithStrandedCalls(): Promise<SessionRef[]> {
    return this.database.query(
      'all tenants',
      `SELECT DISTINCT c.tenant_id AS "tenantId", c.session_id AS "sessionId"
       FROM device_calls c JOIN devices d ON d.tenant_id = c.tenant_id AND d.id = c.device_id WHERE ${STRANDED} LIMIT 200`,
      [],
    );
  }
}
