import { PolicyCache, type Policies } from '#policy';
import type { PolicyVersions } from '#protocol';
import type { TenantTx } from '#store';

const cache = new PolicyCache();

/** The tenant's policy together with the operator's baseline, at the given versions or else the current ones. */
export async function policiesInForce(tx: TenantTx, known?: PolicyVersions): Promise<Policies> {
  const versions = known ?? (await tx.policies.currentVersions());
  return cache.get(tx.tenantId, versions, () => tx.policies.documents(versions));
}
