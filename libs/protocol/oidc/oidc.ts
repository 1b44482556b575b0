import { z } from 'zod';
import { Role } from '../common/access.ts';
import { Id, Name, Timestamp } from '../common/fields.ts';
import { InspectInvitation } from '../members/members.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1])$/;

const Issuer = z
  .string()
  .trim()
  .max(500)
  .refine((text) => {
    const url = URL.canParse(text) && new URL(text);
    return url && (url.protocol === 'https:' || (url.protocol === 'http:' && LOOPBACK.test(url.hostname)));
  }, 'must be an https URL, such as https://login.example.com; http will do on loopback only')
  .refine(
    (text) => !/[?#@]|\/\.well-known\//.test(text),
    'must have no password, query, fragment or /.well-known/ part',
  );

const Domain = z.string().trim().toLowerCase().regex(z.regexes.domain, 'must be a domain, such as example.com');

const AutoJoin = z
  .strictObject({ domains: z.array(Domain).min(1).max(50), role: Role })
  .describe('Whoever has a verified email at exactly one of these domains joins with this role, uninvited.');

export const CreateOidcConnection = z.strictObject({
  name: Name.describe("Shown on the sign-in page's button, to anyone."),
  issuer: Issuer,
  client_id: z.string().trim().min(1).max(500),
  client_secret: z.string().trim().min(1).max(2000),
  auto_join: AutoJoin.nullish(),
});
export type CreateOidcConnection = z.infer<typeof CreateOidcConnection>;

/** The issuer cannot be changed, or whoever can edit a connection could have its secret sent to a server of their own. */
export const UpdateOidcConnection = CreateOidcConnection.omit({ issuer: true }).partial();
export type UpdateOidcConnection = z.infer<typeof UpdateOidcConnection>;

export const OidcConnection = z.object({
  id: z.string(),
  name: z.string(),
  issuer: z.string(),
  client_id: z.string(),
  auto_join: AutoJoin.nullable(),
  created_at: Timestamp,
});
export type OidcConnection = z.infer<typeof OidcConnection>;

export const OidcAddresses = z.object({
  redirect_uri: z.string().describe('Register it with the issuer.'),
  sign_in_url: z.string().describe('The page that offers the connection.'),
});

export const OidcChoice = OidcConnection.pick({ id: true, name: true });
export type OidcChoice = z.infer<typeof OidcChoice>;

export const StartOidc = z.strictObject({
  connection_id: Id,
  return_to: z
    .string()
    .max(1024)
    .regex(/^\/(?!\/)[!-[\]-~]*$/, 'must be a path of the dashboard in ASCII, such as /sessions')
    .default('/'),
  invitation_token: InspectInvitation.shape.token.optional().describe('Accepts this invitation on the way.'),
});
export type StartOidc = z.infer<typeof StartOidc>;

/** A failed sign-in redirects with this parameter. It holds a code, not text, so a link cannot inject a message. */
export const OIDC_FAILURE_PARAMETER = 'oidc_error';

export const OIDC_FAILURES = {
  expired: 'That sign-in took too long, or was started in another tab or browser. Start again here.',
  denied: 'The sign-in was cancelled, or your identity provider refused it. Try again, or ask whoever runs it.',
  issuer_failed: 'The sign-in could not be confirmed with your identity provider. The audit trail tells an admin why.',
  email_unverified: 'Your identity provider did not give a verified email address. Verify yours there, and try again.',
  not_a_member: 'That account belongs to no tenant here. Ask an admin for an invitation, and open its link.',
  already_member:
    'A member with that email signs in another way. Use that, or ask an admin for a reset link and choose single sign-on there.',
  wrong_email:
    'This link is for another email. Switch to that account at your identity provider, or ask for a new link.',
  invitation_gone: 'This invitation can no longer be used. Ask an admin for a new link.',
  unavailable: 'Paddock could not finish the sign-in just now. Try again shortly.',
};
export type OidcFailure = keyof typeof OIDC_FAILURES;
