import { Controller } from '@nestjs/common';
import { found, hasRole, notFound, type Member } from '#protocol';
import { Store, type TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { InviteLinks } from './invite-links.ts';
import { stepDown } from './offboarding.ts';

async function lockMember(tx: TenantTx, id: string): Promise<Member> {
  tx.members.lock();
  return found(await tx.members.get(id), 'member', id);
}

/** Null for one who was removed, and for whom something still acts. */
async function memberOrFormer(tx: TenantTx, id: string): Promise<Member | null> {
  const member = await tx.members.get(id);
  if (member || (await tx.dependents.formerMembers()).some((former) => former.id === id)) return member;
  throw notFound('member', id);
}

@Controller()
export class MembersController {
  constructor(
    private readonly store: Store,
    private readonly links: InviteLinks,
  ) {}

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
  async update(call: Call<'updateMember'>) {
    const { id } = call.params;
    const { role, keep = [] } = call.body;
    const bySingleSignOn = await this.store.identities.membersOfRealm(call.caller.tenantId);
    return call.commit(async (tx) => {
      const member = await lockMember(tx, id);
      checkExpected(call.body, member);
      if (role !== member.role) {
        await tx.members.update(id, { role });
        call.audit(tx, 'member.updated', id, { email: member.email, role, previous_role: member.role });
      }
      const outcome = hasRole(role, member.role)
        ? { stopped: [], kept: [] }
        : await stepDown(tx, call.caller, { memberId: id, before: member.role, after: role, keep, bySingleSignOn });
      return { ...member, role, ...outcome, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('removeMember')
  async remove(call: Call<'removeMember'>) {
    const { id } = call.params;
    const { keep = [] } = call.query;
    const bySingleSignOn = await this.store.identities.membersOfRealm(call.caller.tenantId);
    return call.commit(async (tx) => {
      tx.members.lock();
      const member = await memberOrFormer(tx, id);
      if (member) await tx.members.remove(id);
      const change = { memberId: id, before: member?.role ?? null, after: null, keep, bySingleSignOn };
      const outcome = await stepDown(tx, call.caller, change);
      if (member) {
        const { email, name, role } = member;
        call.audit(tx, 'member.removed', id, { email, name, role, kept: outcome.kept });
      }
      return { id, type: 'member_deleted' as const, ...outcome, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('listMemberDependents')
  dependents(call: Call<'listMemberDependents'>) {
    const { id } = call.params;
    const { role = null } = call.query;
    return call.read(async (tx) => {
      const member = await memberOrFormer(tx, id);
      if (member && role && hasRole(role, member.role)) return { stops: [], review: [] };
      return { stops: await tx.dependents.of(id, role), review: await tx.dependents.toReview(id) };
    });
  }

  @Serves('listFormerMembers')
  async former(call: Call<'listFormerMembers'>) {
    return { data: await call.read((tx) => tx.dependents.formerMembers()), next_page: null };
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
