import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import {
  AcceptInvitation,
  ChangePassword,
  DependentsQuery,
  FormerMember,
  InspectInvitation,
  Invitation,
  InvitationPreview,
  InviteAdmin,
  InviteMember,
  IssueLink,
  Member,
  MemberDependents,
  NewInvitation,
  RemovedMember,
  RemoveMemberQuery,
  SignedIn,
  SignIn,
  UpdatedMember,
  UpdateMember,
} from './members.ts';

const members = collection('/v1/members', Member, { read: 'admin', write: 'admin' });
const invitations = collection('/v1/members/invitations', Invitation, { read: 'admin', write: 'admin' });

export const memberRoutes = defineRoutes({
  inviteMember: {
    ...members.create('Invite a person, and get the link to give them', InviteMember),
    reply: NewInvitation,
  },
  listMembers: members.list('List members', PageQuery),
  getMember: members.get('Get a member'),
  updateMember: {
    ...members.update("Change a member's role, and stop what they made that needs a higher one", UpdateMember),
    reply: UpdatedMember,
  },
  removeMember: {
    ...members.delete("End a member's access, and stop what acts for them, or for a former member", RemovedMember),
    query: RemoveMemberQuery,
  },
  listMemberDependents: {
    method: 'GET',
    path: '/v1/members/:id/dependents',
    access: 'admin',
    summary: 'Show what a removal or a change of role would stop',
    query: DependentsQuery,
    reply: MemberDependents,
  },
  listFormerMembers: {
    method: 'GET',
    path: '/v1/members/former',
    access: 'admin',
    summary: 'List the removed members for whom something still acts',
    reply: pageOf(FormerMember),
  },
  resetMemberPassword: {
    method: 'POST',
    path: '/v1/members/:id/password_reset',
    access: 'admin',
    summary: 'Get a link with which a member chooses a new password for this tenant',
    body: IssueLink,
    reply: NewInvitation,
  },
  listInvitations: invitations.list('List the invitations that nobody has accepted', PageQuery),
  reissueInvitation: {
    method: 'POST',
    path: '/v1/members/invitations/:id/reissue',
    access: 'admin',
    summary: "Replace an invitation's link",
    body: IssueLink,
    reply: NewInvitation,
  },
  withdrawInvitation: invitations.delete('Withdraw an invitation', deleted('invitation_deleted')),
  listTenantAdmins: {
    method: 'GET',
    path: '/v1/tenants/:id/admins',
    access: 'operator',
    summary: "List a tenant's admin members",
    query: PageQuery,
    reply: pageOf(Member),
  },
  inviteTenantAdmin: {
    method: 'POST',
    path: '/v1/tenants/:id/invitations',
    access: 'operator',
    summary: "Get a link for a tenant's new admin, or for a member who is locked out",
    body: InviteAdmin,
    reply: NewInvitation,
  },

  inspectInvitation: {
    method: 'POST',
    path: '/v1/auth/inspect_invitation',
    access: 'public',
    summary: 'What an invitation offers, without using it up',
    body: InspectInvitation,
    reply: InvitationPreview,
  },
  acceptInvitation: {
    method: 'POST',
    path: '/v1/auth/accept_invitation',
    access: 'public',
    summary: 'Accept an invitation and sign in',
    body: AcceptInvitation,
    reply: SignedIn,
  },
  signIn: {
    method: 'POST',
    path: '/v1/auth/sign_in',
    access: 'public',
    summary: 'Sign in with a password, and get a cookie',
    body: SignIn,
    reply: SignedIn,
  },
  whoAmI: {
    method: 'GET',
    path: '/v1/auth/me',
    access: 'person',
    summary: 'Who is signed in, and their tenants',
    reply: SignedIn,
  },
  changePassword: {
    method: 'POST',
    path: '/v1/auth/password',
    access: 'person',
    summary: 'Change the password, get a new cookie and end all others',
    body: ChangePassword,
    reply: SignedIn,
  },
  signOut: {
    method: 'POST',
    path: '/v1/auth/sign_out',
    access: 'person',
    summary: 'Sign out, and close the streams that the cookie opened',
    reply: z.object({ type: z.literal('signed_out') }),
  },
});
