import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf } from '../tenancy/scope.ts';

export class AllVaults extends CrossTenant {
  /** OAuth refreshes whose process died recently. An older one is retried when its token is next used. */
  abandonedRefreshes(): Promise<{ tenantId: string; vaultId: string; id: string }[]> {
    return this.query(
      `SELECT tenant_id AS "tenantId", vault_id AS "vaultId", c.id FROM vault_credentials c ${joinTenantOf('c')}
       WHERE refreshing_until BETWEEN now() - interval '10 minutes' AND now() AND archived_at IS NULL AND suspended_at IS NULL LIMIT 200`,
    );
  }
}
