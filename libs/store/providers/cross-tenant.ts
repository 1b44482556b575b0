import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { joinTenantOf } from '../tenancy/scope.ts';

// The choice is materialised because Postgres could run a subquery again for each row, and so claim several providers.
const CLAIM_LISTING = `
  WITH due AS MATERIALIZED (
    SELECT p.tenant_id, p.id FROM providers p ${joinTenantOf('p')}
    WHERE p.listing_due_at <= now() AND t.suspended_at IS NULL AND p.tenant_id <> ALL($2)
    ORDER BY random() LIMIT 1 FOR NO KEY UPDATE OF p SKIP LOCKED)
  UPDATE providers p SET listing_due_at = now() + $1 * interval '1 ms' FROM due
  WHERE p.tenant_id = due.tenant_id AND p.id = due.id RETURNING p.tenant_id AS "tenantId", p.id`;

export class AllProviders extends CrossTenant {
  /** Takes a provider whose list of models is due to be read, and postpones it, so that no other gateway takes it. */
  claimListing(exceptTenants: string[], againAfterMs: number): Promise<{ tenantId: string; id: string } | undefined> {
    return this.first(CLAIM_LISTING, [againAfterMs, exceptTenants]);
  }
}
