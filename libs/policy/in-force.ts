import { LRUCache } from 'lru-cache';
import { authorityOf, type Actor, type Grant, type PolicyDocument, type PolicyVersions } from '#protocol';
import { compilePolicies, type Policies } from './policies.ts';
import { OPEN_POLICY } from './presets.ts';
import type { StandingGrant } from './verdict.ts';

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

/** A grant covers only what its author could approve in this turn, which depends on who sent its messages. */
export function standingGrants(grants: readonly Grant[], requesters: readonly Actor[]): StandingGrant[] {
  return grants.map(({ id, covers, created_by }) => ({ id, covers, authority: authorityOf(created_by, requesters) }));
}
