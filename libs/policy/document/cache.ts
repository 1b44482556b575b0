import { LRUCache } from 'lru-cache';
import type { PolicyDocument, PolicyVersions } from '#protocol';
import { compilePolicies, type Policies } from '../rules/policies.ts';
import { OPEN_POLICY } from './presets.ts';

/** Compiled policies. A version never changes, so no entry goes stale. */
export class PolicyCache {
  private readonly compiled = new LRUCache<string, Policies>({ max: 1000 });

  async get(
    tenantId: string,
    versions: PolicyVersions,
    load: () => Promise<{ tenant: PolicyDocument | null; baseline: PolicyDocument | null }>,
  ): Promise<Policies> {
    const key = `${tenantId} ${versions.policy_version} ${versions.baseline_version}`;
    const known = this.compiled.get(key);
    if (known) return known;
    const { tenant, baseline } = await load();
    const policies = compilePolicies({ tenant: tenant ?? OPEN_POLICY, baseline });
    this.compiled.set(key, policies);
    return policies;
  }
}
