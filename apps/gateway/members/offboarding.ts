import { ApiError, invalidRequest, type Dependent, type Role } from '#protocol';
import type { Caller, TenantTx } from '#store';
import { refuseIfNoAdminLeft } from './last-admin.ts';

interface RoleChange {
  memberId: string;
  /** Null for a member who was removed earlier. */
  before: Role | null;
  /** Null for a removal. */
  after: Role | null;
  keep: readonly string[];
  /** The members who sign in through the tenant's own OIDC connection. */
  ssoMemberIds: readonly string[];
}

/** Stops whatever a member created with a role that they have lost. Call it after that change, under the members' lock. */
export async function offboard(
  tx: TenantTx,
  caller: Caller,
  change: RoleChange,
): Promise<{ stopped: Dependent[]; kept: Dependent[] }> {
  const { memberId, before, after, keep, ssoMemberIds } = change;
  const all = await tx.dependents.of(memberId, after);
  const unknown = keep.find((id) => !all.some((dependent) => dependent.id === id));
  if (unknown) {
    throw invalidRequest(
      `keep: ${unknown} is not among the things that would stop, so nothing was changed. Look at their list again.`,
    );
  }
  const stopped = all.filter(({ id }) => !keep.includes(id));
  await tx.dependents.stop(stopped, caller.actor);

  const connection = stopped.find(({ type }) => type === 'oidc_connection');
  if (
    connection &&
    (await tx.members.countAdmins()).members > 0 &&
    (await tx.members.countAdmins(ssoMemberIds)).members === 0
  ) {
    throw new ApiError(
      'last_admin',
      `Every other admin signs in through ${connection.name} (${connection.id}), which this member connected. Keep it, or first give an admin a password.`,
    );
  }
  if (before === 'admin') await refuseIfNoAdminLeft(tx, caller, 'member');
  else if (stopped.some(({ type }) => type === 'api_key')) await refuseIfNoAdminLeft(tx, caller, 'key');
  return { stopped, kept: all.filter(({ id }) => keep.includes(id)) };
}
