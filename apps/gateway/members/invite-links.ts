import { Injectable } from '@nestjs/common';
import { ApiError, type Actor, type Member, type NewInvitation, type Role } from '#protocol';
import type { IssuedInvitation, TenantTx } from '#store';
import { Service } from '../http/service.ts';

/** Issues invitations as links. It reads only one tenant, so no reply reveals whether another tenant knows an email. */
@Injectable()
export class InviteLinks extends Service {
  async invite(tx: TenantTx, email: string | null, role: Role, seconds: number, by: Actor): Promise<NewInvitation> {
    tx.members.lock();
    const member = email && (await tx.members.withEmail(email));
    if (member) {
      throw new ApiError(
        'already_member',
        `email: ${email} is already a member. Change their role, or reset their password, at /v1/members/${member.id}.`,
        { member_id: member.id },
      );
    }
    return this.link(await tx.invitations.issue({ email, role, member_id: null }, seconds, by));
  }

  async resetPassword(tx: TenantTx, { id, email, role }: Member, seconds: number, by: Actor): Promise<NewInvitation> {
    return this.link(await tx.invitations.issue({ email, role, member_id: id }, seconds, by));
  }

  /** A browser never sends the fragment, so the token reaches no access log and no Referer. */
  link({ token, ...invitation }: IssuedInvitation): NewInvitation {
    return { ...invitation, url: `${this.publicUrl.value}/invite#${token}` };
  }
}
