import { ApiError } from '#protocol';
import type { Caller, TenantTx } from '#store';

/**
 * Undoes a change that took away the tenant's last admin. It must follow that change, under the members' lock. A key
 * does not count when a member removes the last admin member, because nobody may have that key any more.
 */
export async function keepAnAdmin(tx: TenantTx, { actor }: Caller, lost: 'member' | 'key'): Promise<void> {
  const { members, keys } = await tx.members.countAdmins();
  if (members > 0 || (keys > 0 && (lost === 'key' || actor.type !== 'member'))) return;
  throw new ApiError(
    'last_admin',
    lost === 'member'
      ? "This is the tenant's last admin member. Make another member an admin first."
      : "This is the tenant's last admin key, and it has no admin member. Create another admin key first.",
  );
}
