import { newId, type Actor, type Invitation, type Page, type PageQuery } from '#protocol';
import type { Invitation as Columns, Prisma } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { hashToken, newToken } from '../secrets/sealer.ts';
import { audit } from '../tenancy/audit.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';
import { madeBy } from './members.ts';

export type InvitationFields = Pick<Invitation, 'email' | 'role' | 'member_id'>;

export interface IssuedInvitation extends Invitation {
  token: string;
}

export function presentInvitation(row: Columns): Invitation {
  return {
    id: row.id,
    status: row.expiresAt > new Date() ? 'open' : 'expired',
    email: row.email,
    role: stored(row.role),
    member_id: row.memberId,
    created_by: stored(row.createdBy),
    created_at: row.createdAt.toISOString(),
    expires_at: row.expiresAt.toISOString(),
  };
}

function newLink(seconds: number, createdBy: Actor) {
  const token = newToken('pdi');
  return { token, columns: { hash: hashToken(token), createdBy, expiresAt: new Date(Date.now() + seconds * 1000) } };
}

/** A change to an invitation needs `Members.lock`. */
export class Invitations extends Scoped {
  /** An email has one link at a time, so this withdraws any earlier one. */
  async issue(
    { email, role, member_id: memberId }: InvitationFields,
    seconds: number,
    by: Actor,
  ): Promise<IssuedInvitation> {
    await this.withdrawWhere({ email }, by);
    const { token, columns } = newLink(seconds, by);
    const data = { tenantId: this.tenantId, id: newId('invite'), email, role, memberId, ...columns };
    return { ...this.audited('invitation.created', await this.orm.invitation.create({ data }), by), token };
  }

  async reissue(id: string, seconds: number, by: Actor): Promise<IssuedInvitation | null> {
    const { token, columns: data } = newLink(seconds, by);
    const [row] = await this.orm.invitation.updateManyAndReturn({ where: { tenantId: this.tenantId, id }, data });
    return row ? { ...this.audited('invitation.reissued', row, by), token } : null;
  }

  async list(query: PageQuery): Promise<Page<Invitation>> {
    const rows = await this.orm.invitation.findMany(pageById({ tenantId: this.tenantId }, query));
    return presentPage(rows, query, presentInvitation);
  }

  /** Withdraws one invitation, or all that one key or member issued. */
  withdraw(which: { id: string } | { authorId: string }, by: Actor): Promise<Invitation[]> {
    return this.withdrawWhere('id' in which ? which : madeBy(which.authorId), by);
  }

  /** A link works once: this deletes its invitation. */
  async take(token: string): Promise<Invitation | null> {
    const [row] = await this.delete({ hash: hashToken(token), expiresAt: { gt: new Date() } });
    return row ? presentInvitation(row) : null;
  }

  private async withdrawWhere(where: Prisma.InvitationWhereInput, by: Actor): Promise<Invitation[]> {
    return (await this.delete(where)).map((row) => this.audited('invitation.withdrawn', row, by));
  }

  private async delete(which: Prisma.InvitationWhereInput): Promise<Columns[]> {
    const where = { ...which, tenantId: this.tenantId };
    const rows = await this.orm.invitation.findMany({ where });
    if (rows.length > 0) await this.orm.invitation.deleteMany({ where });
    return rows;
  }

  private audited(action: `invitation.${string}`, row: Columns, actor: Actor): Invitation {
    const invitation = presentInvitation(row);
    const { email, role, member_id, expires_at } = invitation;
    audit(this.scope, { action, actor, targetId: row.id, details: { email, role, member_id, expires_at } });
    return invitation;
  }
}
