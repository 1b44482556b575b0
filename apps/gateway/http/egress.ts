import type { Egress } from '#egress';
import { ApiError } from '#protocol';
import type { TenantTx } from '#store';
import type { TenantRequest } from './route.ts';

export const privateHostsOf = async (tx: TenantTx) => (await tx.account.get()).quotas.private_hosts ?? [];

/** A `fetch` that reaches only the addresses which the tenant may reach. */
export const tenantFetch = async (egress: Egress, tx: TenantTx) =>
  egress.fetchFor(await privateHostsOf(tx), tx.tenantId);

/** Refuses a forbidden address early. A name that does not resolve yet passes, since each connection is checked too. */
export async function checkAddress(
  egress: Egress,
  request: TenantRequest,
  url: string | URL,
  field: string,
): Promise<void> {
  const check = await egress.check(url, await request.read(privateHostsOf), request.caller.tenantId);
  if (!check.ok && check.cause === 'refused') throw new ApiError('address_refused', `${field}: ${check.reason}`);
}
