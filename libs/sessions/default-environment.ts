import { SYSTEM, type Environment, type Networking } from '#protocol';
import type { TenantRow, TenantTx } from '#store';

export const REGISTRIES_ONLY: Networking = {
  type: 'limited',
  allowed_hosts: [],
  allow_package_managers: true,
  allow_mcp_servers: false,
};

async function usable(tx: TenantTx, { defaultEnvironmentId: id }: TenantRow): Promise<Environment | null> {
  const environment = id === null ? null : await tx.environments.lock(id, 'to use');
  return environment?.archived_at === null ? environment : null;
}

/** Returns the tenant's default environment, and creates a new one if it was archived or deleted. */
export async function defaultEnvironment(tx: TenantTx, tenant: TenantRow): Promise<Environment> {
  const existing = (await usable(tx, tenant)) ?? (await usable(tx, await tx.account.lock()));
  if (existing) return existing;
  const description = 'Used by sessions and runs that name no environment.';
  const environment = await tx.environments.create({
    name: 'Default environment',
    description,
    networking: REGISTRIES_ONLY,
    image: null,
    variables: {},
    metadata: {},
  });
  await tx.account.update({ defaultEnvironmentId: environment.id });
  tx.audit.record({ action: 'environment.created', actor: SYSTEM, targetId: environment.id, details: environment });
  return environment;
}
