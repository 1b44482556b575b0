import { found, ApiError, type Vault } from '#protocol';
import type { TenantTx } from '#store';

export async function lockLiveVault(tx: TenantTx, id: string): Promise<Vault> {
  const vault = found(await tx.vaults.lock(id), 'vault', id);
  if (!vault.archived_at) return vault;
  throw new ApiError('vault_archived', 'This vault is archived and cannot be changed. Create another.');
}

/** No lock is needed: a vault that goes later simply gives its sessions nothing. */
export async function checkVaults(tx: TenantTx, ids: readonly string[] = []): Promise<void> {
  for (const id of ids) {
    if (!found(await tx.vaults.get(id), 'vault', id).archived_at) continue;
    throw new ApiError('vault_archived', `vault_ids: ${id} is archived, so it holds no secrets. Choose another.`);
  }
}
