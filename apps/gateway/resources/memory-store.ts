import { ApiError, type MemoryResource, type ResourceParams, type SessionResource } from '#protocol';
import type { TenantTx } from '#store';

const MAX_STORES = 8;

export async function attachMemoryStore(
  tx: TenantTx,
  params: Extract<ResourceParams, { type: 'memory_store' }>,
  others: readonly SessionResource[],
  field: string,
): Promise<Omit<MemoryResource, 'id'>> {
  const attached = others.filter((resource) => resource.type === 'memory_store');
  if (attached.some(({ memory_store_id }) => memory_store_id === params.memory_store_id))
    throw new ApiError('invalid_request', `${field}: is attached already. Name each store once.`);
  if (attached.length >= MAX_STORES)
    throw new ApiError('invalid_request', `${field}: a session may have ${MAX_STORES} memory stores. Leave one out.`);
  return tx.memoryStores.attach(params, field);
}
