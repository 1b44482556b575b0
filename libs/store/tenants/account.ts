import { found, quotaInForce, type Quotas, type Tenant } from '#protocol';
import { Prisma, type Tenant as Columns } from '../generated/client.ts';
import { selectList, stored } from '../postgres/orm.ts';
import { requestPurge } from '../runners/purges.ts';
import { notifyAccessChange, poolOf, Scoped } from '../tenancy/scope.ts';

export type TenantRow = Omit<Columns, 'quotas'> & { quotas: Quotas };

const GET = `SELECT ${selectList('t', Object.keys(Prisma.TenantScalarFieldEnum))} FROM tenants t WHERE id = $1`;

const tenantRow = (columns: Columns): TenantRow => ({ ...columns, quotas: stored(columns.quotas) });

/** The settings that are quotas' defaults. */
export type QuotaSettings = Record<'PADDOCK_STORAGE_MB' | 'PADDOCK_WORKSPACES_MB', number>;

export function presentTenant(columns: Columns, settings: QuotaSettings): Tenant {
  const { id, name, quotas, suspendedAt, createdAt } = tenantRow(columns);
  return {
    id,
    name,
    quotas,
    quotas_in_force: {
      max_concurrent_turns: quotaInForce(quotas, 'max_concurrent_turns'),
      requests_per_minute: quotaInForce(quotas, 'requests_per_minute'),
      max_connections: quotaInForce(quotas, 'max_connections'),
      storage_mb: quotas.storage_mb ?? settings.PADDOCK_STORAGE_MB,
      workspaces_mb: quotas.workspaces_mb ?? settings.PADDOCK_WORKSPACES_MB,
      pool: poolOf(quotas),
    },
    suspended_at: suspendedAt?.toISOString() ?? null,
    created_at: createdAt.toISOString(),
  };
}

/** The tenant's own row. */
export class Account extends Scoped {
  async create(fields: Pick<TenantRow, 'name' | 'quotas' | 'demo'>): Promise<TenantRow> {
    return tenantRow(await this.orm.tenant.create({ data: { id: this.tenantId, ...fields } }));
  }

  async get(): Promise<TenantRow> {
    return found(await this.first<TenantRow>(GET), 'tenant', this.tenantId);
  }

  lock(): Promise<TenantRow> {
    this.send('SELECT FROM tenants WHERE id = $1 FOR NO KEY UPDATE');
    return this.get();
  }

  async update(data: Partial<Omit<TenantRow, 'id' | 'number' | 'createdAt'>>): Promise<TenantRow> {
    if (data.suspendedAt) notifyAccessChange(this.scope);
    return tenantRow(await this.orm.tenant.update({ where: { id: this.tenantId }, data }));
  }

  /** Deletes the tenant and all that it stored. Runners remove its folders after its leases would have ended. */
  async delete(): Promise<TenantRow> {
    // A worker locks its session, and then the tenant through a foreign key. The other order would deadlock with it.
    this.send('SELECT FROM sessions WHERE tenant_id = $1 FOR UPDATE');
    // This lock keeps a new session from appearing between the two statements.
    this.send('SELECT FROM tenants WHERE id = $1 FOR UPDATE');
    const tenant = await this.get();
    requestPurge(this.scope, { mountsOnly: false });
    this.send('DELETE FROM tenants WHERE id = $1');
    notifyAccessChange(this.scope);
    return tenant;
  }
}
