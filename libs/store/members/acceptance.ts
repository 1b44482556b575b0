import { ApiError } from '#protocol';
import type { Person } from '../generated/client.ts';
import { audit, memberActor } from '../tenancy/audit.ts';
import { OPERATOR_TENANT, type QueryScope } from '../tenancy/scope.ts';
import { Invitations } from './invitations.ts';
import { Members } from './members.ts';

export interface Acceptance {
  tenantId: string;
  token: string;
  name: string | undefined;
}

export const invalidInvitation = (): ApiError =>
  new ApiError('not_found', 'This invitation is unknown, used, withdrawn or expired. Ask an admin for a new link.');

/** A tenant's admins can make its issuer claim any identity, so that identity is trusted in that tenant alone. */
export function requireRealm(realm: string | null, tenantId: string): void {
  if (realm === null || realm === OPERATOR_TENANT || realm === tenantId) return;
  throw new ApiError(
    'forbidden',
    "One tenant's single sign-on cannot open another. Join with a password, or with a sign-on that the invitation's page offers.",
  );
}

/** Accepts an invitation. A password reset moves this one membership to `person`, and its former holder keeps any others. */
export async function accept(
  crossTenant: Omit<QueryScope, 'tenantId'>,
  acceptance: Acceptance,
  person: Person,
): Promise<void> {
  const { tenantId, token, name } = acceptance;
  const scope = { ...crossTenant, tenantId };
  const members = new Members(scope);
  const { id: personId, email } = person;
  requireRealm(person.realm, tenantId);
  members.lock();
  const invitation = await new Invitations(scope).take(token);
  if (!invitation) throw invalidInvitation();
  const { member_id: resets, role } = invitation;
  // An issuer may change a person's email, and they must not become a second member under the new one.
  const existing = (await members.heldBy(personId)) ?? (await members.withEmail(email));
  if (existing && existing.id !== resets) {
    throw new ApiError('already_member', `${existing.email} is already a member of this tenant. Sign in instead.`);
  }
  const member = resets
    ? await members.update(resets, { personId, name })
    : await members.create({ personId, email, role, name: name ?? email });
  audit(scope, {
    action: resets ? 'member.password_reset' : 'member.joined',
    actor: memberActor(member),
    targetId: member.id,
    details: { email, role: member.role, invitation_id: invitation.id, invited_by: invitation.created_by },
  });
}
