import { Controller } from '@nestjs/common';
import { found, hasRole, type Member, type Role } from '#protocol';
import type { Caller, TenantTx } from '#store';
import { keepAnAdmin } from '../access/last-admin.ts';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { InviteLinks } from './invite-links.ts';

async function lockMember(tx: TenantTx, id: string): Promise<Member> {
  tx.members.lock();
  return found(await tx.members.get(id), 'member', id);
}

/** Takes back what the member gave with a role that they have lost. An admin's links would let them back in. */
async function stepDown(tx: TenantTx, caller: Caller, { id, role: before }: Member, after: Role): Promise<void> {
  if (!hasRole(after, 'approver')) await tx.grants.revoke({ authorId: id }, caller.actor);
  if (after === 'admin') return;
  if (before === 'admin') await keepAnAdmin(tx, caller, 'member');
  await tx.invitations.withdraw({ authorId: id }, caller.actor);
}

@Controller()
export class MembersController {
  constructor(private readonly links: InviteLinks) {}

  @Serves('inviteMember')
  invite(call: Call<'inviteMember'>) {
    const { email, role, expires_in_seconds: seconds } = call.body;
    return call.commit((tx) => this.links.invite(tx, email, role, seconds, call.caller.actor));
  }

  @Serves('listMembers')
  list(call: Call<'listMembers'>) {
    return call.read((tx) => tx.members.list(call.query));
  }

  @Serves('getMember')
  async get(call: Call<'getMember'>) {
    const { id } = call.params;
    return found(await call.read((tx) => tx.members.get(id)), 'member', id);
  }

  @Serves('updateMember')
  update(call: Call<'updateMember'>) {
    const { id } = call.params;
    const { role } = call.body;
    return call.commit(async (tx) => {
      const member = await lockMember(tx, id);
      checkExpected(call.body, member);
      if (role !== member.role) {
        await tx.members.update(id, { role });
        call.audit(tx, 'member.updated', id, { email: member.email, role, previous_role: member.role });
        await stepDown(tx, call.caller, member, role);
      }
      return { ...member, role, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('removeMember')
  remove(call: Call<'removeMember'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const member = await lockMember(tx, id);
      await tx.members.remove(id);
      call.audit(tx, 'member.removed', id, { email: member.email, name: member.name, role: member.role });
      await tx.devices.revoke({ holderId: id }, call.caller.actor);
      await stepDown(tx, call.caller, member, 'viewer');
      return { id, type: 'member_deleted' as const, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('resetMemberPassword')
  resetPassword(call: Call<'resetMemberPassword'>) {
    const { params, body, caller } = call;
    return call.commit(async (tx) =>
      this.links.resetPassword(tx, await lockMember(tx, params.id), body.expires_in_seconds, caller.actor),
    );
  }

  @Serves('listInvitations')
  listInvitations(call: Call<'listInvitations'>) {
    return call.read((tx) => tx.invitations.list(call.query));
  }

  @Serves('reissueInvitation')
  reissue(call: Call<'reissueInvitation'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      tx.members.lock();
      const invitation = await tx.invitations.reissue(id, call.body.expires_in_seconds, call.caller.actor);
      return this.links.link(found(invitation, 'invitation', id));
    });
  }

  @Serves('withdrawInvitation')
  withdraw(call: Call<'withdrawInvitation'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      tx.members.lock();
      const [invitation] = await tx.invitations.withdraw({ id }, call.caller.actor);
      return { id: found(invitation, 'invitation', id).id, type: 'invitation_deleted' as const };
    });
  }
}
