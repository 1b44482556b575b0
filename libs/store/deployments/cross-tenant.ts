import type { Quotas, TriggerFilter } from '#protocol';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf, POOL } from '../tenancy/scope.ts';

export interface DueDeployment {
  tenantId: string;
  id: string;
  /** The time by which it was found due. */
  now: Date;
}

export interface KnownTrigger {
  tenantId: string;
  deploymentId: string;
  filter: TriggerFilter;
  quotas: Quotas;
  suspended: boolean;
  /** Null if it was stored under another PADDOCK_SECRET_KEY. */
  secret: string | null;
}

// Each tenant's first deployments come before any tenant's later ones, so a full batch leaves no tenant out.
const DUE = `
  SELECT d.tenant_id AS "tenantId", d.id, coalesce($2, now()) AS now FROM deployments d ${joinTenantOf('d')}
  WHERE d.next_run_at <= coalesce($2, now()) AND ${POOL} = $1
  ORDER BY row_number() OVER (PARTITION BY d.tenant_id ORDER BY d.next_run_at, d.id) LIMIT 2000`;

const TRIGGER = `
  SELECT g.tenant_id AS "tenantId", g.deployment_id AS "deploymentId", g.filter, g.sealed_secret AS secret, t.quotas,
    t.suspended_at IS NOT NULL AS suspended
  FROM triggers g JOIN tenants t ON t.id = g.tenant_id WHERE g.id = $1`;

export class AllDeployments extends CrossTenant<'sealer'> {
  /** @param now By default the database's clock, on which all workers agree. */
  due(pool: string, now?: Date): Promise<DueDeployment[]> {
    return this.query(DUE, [pool, now]);
  }

  async trigger(id: string): Promise<KnownTrigger | undefined> {
    const row = await this.first<KnownTrigger & { secret: string }>(TRIGGER, [id]);
    return row && { ...row, secret: this.services.sealer.tryOpen(row.secret, id) };
  }
}
