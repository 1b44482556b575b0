import { Controller, Inject } from '@nestjs/common';
import { found, hasRole, notFound, type Member } from '#protocol';
import type { TenantTx } from '#store';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { InviteLinks } from './invite-links.ts';
import { offboard } from './offboarding.ts';

async function lockMember(tx: TenantTx, id: string): Promise<Member> {
  tx.members.lock();
  return found(await tx.members.get(id), 'member', id);
}

/** Returns null for a removed member whose keys, webhooks or other dependents are still active. */
async function memberOrFormer(tx: TenantTx, id: string): Promise<Member | null> {
  const member = await tx.members.get(id);
  if (member || (await tx.dependents.formerMembers()).some((former) => former.id === id)) return member;
  throw notFound('member', id);
}

@Controller()
export class MembersController extends Service {
  @Inject(InviteLinks) private readonly links!: InviteLinks;

  @Serves('inviteMember')
  invite(request: ApiRequest<'inviteMember'>) {
    const { email, role, expires_in_seconds: seconds } = request.body;
    return request.commit((tx) => this.links.invite(tx, email, role, seconds, request.actor));
  }

  @Serves('listMembers')
  list(request: ApiRequest<'listMembers'>) {
    return request.read((tx) => tx.members.list(request.query));
  }

  @Serves('getMember')
  get(request: ApiRequest<'getMember'>) {
    return request.find('member', (tx, id) => tx.members.get(id));
  }

  @Serves('updateMember')
  async update(request: ApiRequest<'updateMember'>) {
    const { id } = request.params;
    const { role, keep = [] } = request.body;
    const ssoMemberIds = await this.store.identities.membersOfRealm(request.caller.tenantId);
    return request.commit(async (tx) => {
      const member = await lockMember(tx, id);
      checkExpected(request.body, member);
      if (role !== member.role) {
        await tx.members.update(id, { role });
        request.audit(tx, 'member.updated', id, { email: member.email, role, previous_role: member.role });
      }
      const dependents = hasRole(role, member.role)
        ? { stopped: [], kept: [] }
        : await offboard(tx, request.caller, { memberId: id, before: member.role, after: role, keep, ssoMemberIds });
      return { ...member, role, ...dependents, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('removeMember')
  async remove(request: ApiRequest<'removeMember'>) {
    const { id } = request.params;
    const { keep = [] } = request.query;
    const ssoMemberIds = await this.store.identities.membersOfRealm(request.caller.tenantId);
    return request.commit(async (tx) => {
      tx.members.lock();
      const member = await memberOrFormer(tx, id);
      if (member) await tx.members.remove(id);
      const change = { memberId: id, before: member?.role ?? null, after: null, keep, ssoMemberIds };
      const dependents = await offboard(tx, request.caller, change);
      if (member) {
        const { email, name, role } = member;
        request.audit(tx, 'member.removed', id, { email, name, role, kept: dependents.kept });
      }
      return { id, type: 'member_deleted' as const, ...dependents, ...(await tx.members.keysMadeBy(id)) };
    });
  }

  @Serves('listMemberDependents')
  dependents(request: ApiRequest<'listMemberDependents'>) {
    const { id } = request.params;
    const { role = null } = request.query;
    return request.read(async (tx) => {
      const member = await memberOrFormer(tx, id);
      if (member && role && hasRole(role, member.role)) return { stops: [], review: [] };
      return { stops: await tx.dependents.of(id, role), review: await tx.dependents.toReview(id) };
    });
  }

  @Serves('listFormerMembers')
  async former(request: ApiRequest<'listFormerMembers'>) {
    return { data: await request.read((tx) => tx.dependents.formerMembers()), next_page: null };
  }

  @Serves('resetMemberPassword')
  resetPassword(request: ApiRequest<'resetMemberPassword'>) {
    const { params, body, caller } = request;
    return request.commit(async (tx) =>
      this.links.resetPassword(tx, await lockMember(tx, params.id), body.expires_in_seconds, caller.actor),
    );
  }

  @Serves('listInvitations')
  listInvitations(request: ApiRequest<'listInvitations'>) {
    return request.read((tx) => tx.invitations.list(request.query));
  }

  @Serves('reissueInvitation')
  reissue(request: ApiRequest<'reissueInvitation'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      tx.members.lock();
      const invitation = await tx.invitations.reissue(id, request.body.expires_in_seconds, request.actor);
      return this.links.link(found(invitation, 'invitation', id));
    });
  }

  @Serves('withdrawInvitation')
  withdraw(request: ApiRequest<'withdrawInvitation'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      tx.members.lock();
      const [invitation] = await tx.invitations.withdraw({ id }, request.actor);
      return { id: found(invitation, 'invitation', id).id, type: 'invitation_deleted' as const };
    });
  }
}
