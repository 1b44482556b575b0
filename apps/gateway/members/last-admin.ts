import { ApiError } from '#protocol';
import type { Caller, TenantTx } from '#store';

/**
 * Throws, and so rolls back, if the transaction removed the tenant's last admin. Call it after the change, under the
 * members' lock. Keys do not count when a member removes the last admin member, because the keys may have been lost.
 */
export async function refuseIfNoAdminLeft(tx: TenantTx, { actor }: Caller, lost: 'member' | 'key'): Promise<void> {
  const { members, keys } = await tx.members.countAdmins();
  if (members > 0 || (keys > 0 && (lost === 'key' || actor.type !== 'member'))) return;
  throw new ApiError(
    'last_admin',
    lost === 'member'
      ? "This is the tenant's last admin member. Make another member an admin first."
      : "This is the tenant's last admin key, and it has no admin member. Create another admin key first.",
  );
}
