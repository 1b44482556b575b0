import { Refusal, type MemoryResource, type ResourceParams, type SessionResource } from '#protocol';
import type { TenantTx } from '#store';

export async function attachMemoryStore(
  _tx: TenantTx,
  _params: Extract<ResourceParams, { type: 'memory_store' }>,
  _others: readonly SessionResource[],
  field: string,
): Promise<Omit<MemoryResource, 'id'>> {
  throw new Refusal('unsupported', `${field}: is not supported; Paddock has no memory stores yet`);
}
