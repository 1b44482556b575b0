// What a provider is sent besides its API key. All of it is stored encrypted, and never shown again.
import { z } from 'zod';
import { refuse } from '../common/fields.ts';
import type { ProviderType } from './types.ts';

export const HeaderText = z
  .string()
  .trim()
  .max(8192)
  .regex(/^[ -~]*$/, 'must be printable ASCII on one line; copy the key again');

const Word = HeaderText.min(1);
const TokenUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).max(2000);

export const ProviderCredentials = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('aws'),
    access_key_id: Word,
    secret_access_key: Word,
    session_token: Word.optional(),
    region: Word.regex(/^[a-z\d-]+$/, 'must be a region such as us-east-1')
      .optional()
      .describe('Needed only if base_url does not name one.'),
  }),
  z
    .object({
      type: z.literal('service_account'),
      client_email: Word,
      private_key: z.string().max(8192).includes('PRIVATE KEY-----', 'must be a private key in PEM form'),
      token_uri: TokenUrl.default('https://oauth2.googleapis.com/token'),
    })
    .describe("A Google service account's key file, as it is."),
  z
    .strictObject({
      type: z.literal('oauth_client'),
      token_url: TokenUrl,
      client_id: Word,
      client_secret: Word,
      scope: Word.optional(),
    })
    .describe('The client credentials grant, as for an application in Microsoft Entra ID.'),
]);
export type ProviderCredentials = z.infer<typeof ProviderCredentials>;

export const CredentialsType = z.enum(['aws', 'service_account', 'oauth_client']);
export type CredentialsType = z.infer<typeof CredentialsType>;

/** The kind of credentials that a provider of this type takes in place of an API key. */
export const credentialsTypeOf = (type: ProviderType): CredentialsType =>
  type === 'bedrock' ? 'aws' : type === 'vertex' ? 'service_account' : 'oauth_client';

const MAX_HEADERS = 32;
const MAX_BODY_CHARS = 16_384;
const TRANSPORT_HEADER =
  /^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|accept-encoding|content-.*|proxy-.*)$/i;
/** `extra_body` cannot replace these fields, because the policy, the costs and the log rely on them. */
const OWN_FIELD = /^(model|messages|input|contents|system|systemInstruction|instructions|tools|toolConfig|stream)$/;

function checkHeaders(headers: Record<string, string | null>, context: z.RefinementCtx): void {
  const names = Object.keys(headers);
  if (names.length > MAX_HEADERS) return refuse(context, `must have at most ${MAX_HEADERS} entries`);
  for (const [index, name] of names.entries()) {
    if (!/^[\w!#$%&'*+.^`|~-]{1,128}$/.test(name)) refuse(context, 'is no name for a header', name);
    else if (TRANSPORT_HEADER.test(name)) refuse(context, 'is set by the connection itself', name);
    else if (names.findIndex((other) => other.toLowerCase() === name.toLowerCase()) < index)
      refuse(context, 'is given twice', name);
  }
}

export const ExtraHeaders = z.record(z.string(), HeaderText).superRefine(checkHeaders);
export const ExtraHeadersPatch = z.record(z.string(), HeaderText.nullable()).superRefine(checkHeaders);

export const ExtraBody = z.record(z.string(), z.unknown()).superRefine((body, context) => {
  if (JSON.stringify(body).length > MAX_BODY_CHARS)
    refuse(context, `must have at most ${MAX_BODY_CHARS} characters as JSON`);
  for (const name of Object.keys(body).filter((field) => OWN_FIELD.test(field)))
    refuse(context, 'is set by Paddock, and cannot be replaced', name);
});

export interface ProviderSecrets {
  apiKey: string | null;
  credentials?: ProviderCredentials | null;
  extraHeaders?: Record<string, string> | null;
  extraBody?: Record<string, unknown> | null;
}
