import { z } from 'zod';
import { archivable, httpUrl, Metadata, MetadataPatch, QueryTime, Timestamp } from '../common/fields.ts';
import { DisplayName } from './vaults.ts';

const MAX_SECRET_CHARS = 16_384;

const Secret = z.string().min(1).max(MAX_SECRET_CHARS).meta({ writeOnly: true });

export const BearerToken = z
  .string()
  .trim()
  .max(MAX_SECRET_CHARS)
  .regex(/^[!-~]+$/, 'must be the token alone: visible ASCII characters, with no space and no "Bearer" before it')
  .meta({ writeOnly: true });

const HttpUrl = httpUrl(2048, {
  invalid: 'must be an http or https URL',
  credentials: 'must hold no user name or password',
});

const SANDBOX_VARIABLES =
  /^(PATH|HOME|PWD|OLDPWD|IFS|SHELL|TMPDIR|BASH_ENV|NODE_(OPTIONS|USE_ENV_PROXY)|JAVA_TOOL_OPTIONS|PIP_CERT|GIT_(CONFIG|SSL|SSH|AUTHOR|COMMITTER|ASKPASS|EXEC|DIR)\w*|LD_\w+|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS))$/i;

const VariableName = z
  .string()
  .regex(/^[A-Za-z_]\w{0,254}$/, 'must be the name of an environment variable, such as GITHUB_TOKEN')
  .refine((name) => !SANDBOX_VARIABLES.test(name), 'is a variable that the sandbox itself needs; choose another name');

const Host = z
  .string()
  .trim()
  .toLowerCase()
  .max(255)
  .regex(
    /^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$/,
    'must be a host such as api.example.com, *.example.com or 192.0.2.1, with no scheme, port or path',
  );

const CredentialNetworking = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('unrestricted') }),
  z.strictObject({ type: z.literal('limited'), allowed_hosts: z.array(Host).min(1).max(16) }),
]);

const InjectionLocation = z.strictObject({ header: z.boolean(), body: z.boolean() });
const WithSecret = z.enum(['client_secret_basic', 'client_secret_post']);
const OAuthScope = z.string().max(8192);

const AuthParams = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('environment_variable'),
    secret_name: VariableName,
    secret_value: Secret,
    networking: CredentialNetworking,
    injection_location: InjectionLocation.partial()
      .default({ header: true })
      .describe('Where a request gets the secret. A place that is left out is off.'),
  }),
  z.strictObject({ type: z.literal('static_bearer'), mcp_server_url: HttpUrl, token: BearerToken }),
  z.strictObject({
    type: z.literal('mcp_oauth'),
    mcp_server_url: HttpUrl,
    access_token: BearerToken,
    expires_at: QueryTime.nullish(),
    refresh: z
      .strictObject({
        client_id: z.string().min(1).max(2048),
        refresh_token: Secret,
        token_endpoint: HttpUrl,
        token_endpoint_auth: z.discriminatedUnion('type', [
          z.strictObject({ type: z.literal('none') }),
          z.strictObject({ type: WithSecret, client_secret: Secret }),
        ]),
        resource: z.string().max(2048).nullish(),
        scope: OAuthScope.nullish(),
      })
      .nullish(),
  }),
]);

export const CreateCredential = z.strictObject({
  auth: AuthParams,
  display_name: z.string().trim().max(255).nullish(),
  metadata: Metadata.optional(),
});
export type CreateCredential = z.infer<typeof CreateCredential>;

const AuthPatch = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('environment_variable'),
    secret_value: Secret.nullish(),
    networking: CredentialNetworking.nullish(),
    injection_location: InjectionLocation.partial().optional(),
  }),
  z.strictObject({ type: z.literal('static_bearer'), token: BearerToken.nullish() }),
  z.strictObject({
    type: z.literal('mcp_oauth'),
    access_token: BearerToken.nullish(),
    expires_at: QueryTime.nullish(),
    refresh: z
      .strictObject({
        refresh_token: Secret.nullish(),
        scope: OAuthScope.nullish().describe('An empty string clears it.'),
        token_endpoint_auth: z.strictObject({ type: WithSecret, client_secret: Secret.nullish() }).optional(),
      })
      .nullish(),
  }),
]);

export const UpdateCredential = z.strictObject({
  auth: AuthPatch.optional(),
  display_name: DisplayName.nullish(),
  metadata: MetadataPatch.nullish(),
});
export type UpdateCredential = z.infer<typeof UpdateCredential>;

const OAuthRefresh = z.object({
  client_id: z.string(),
  token_endpoint: z.string(),
  token_endpoint_auth: z.object({ type: z.enum(['none', ...WithSecret.options]) }),
  resource: z.string().nullable(),
  scope: z.string().nullable(),
});
export type OAuthRefresh = z.infer<typeof OAuthRefresh>;

const CredentialAuth = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('environment_variable'),
    secret_name: z.string(),
    networking: CredentialNetworking,
    injection_location: InjectionLocation,
  }),
  z.object({ type: z.literal('static_bearer'), mcp_server_url: z.string() }),
  z.object({
    type: z.literal('mcp_oauth'),
    mcp_server_url: z.string(),
    expires_at: Timestamp.nullable(),
    refresh: OAuthRefresh.nullable(),
  }),
]);
export type CredentialAuth = z.infer<typeof CredentialAuth>;

export const RefreshFault = z.enum(['unanswered', 'lost', 'refused']);
export type RefreshFault = z.infer<typeof RefreshFault>;

export const REFRESH_FAULTS: Record<RefreshFault, string> = {
  unanswered: 'The last refresh got no usable answer. It is tried again when the token is next needed',
  lost: 'A refresh was cut off before its answer was stored, and the token endpoint no longer takes the old refresh token. Authorise again, and enter the new tokens',
  refused: 'The token endpoint refuses the refresh token or the client. Authorise again, and enter the new tokens',
};

export const VaultCredential = z.object({
  id: z.string(),
  type: z.literal('vault_credential'),
  vault_id: z.string(),
  display_name: z.string().nullable(),
  auth: CredentialAuth,
  refresh_fault: RefreshFault.nullable().describe(
    'Why the last OAuth refresh failed. `lost` and `refused` need new tokens.',
  ),
  metadata: z.record(z.string(), z.string()),
  ...archivable,
});
export type VaultCredential = z.infer<typeof VaultCredential>;

const ProbeResponse = z.object({
  status_code: z.int(),
  content_type: z.string(),
  body: z.string(),
  body_truncated: z.boolean(),
});
export type ProbeResponse = z.infer<typeof ProbeResponse>;

export const CredentialValidation = z.object({
  type: z.literal('vault_credential_validation'),
  credential_id: z.string(),
  vault_id: z.string(),
  status: z.enum(['valid', 'invalid', 'unknown']),
  has_refresh_token: z.boolean(),
  mcp_probe: z.object({ method: z.string(), http_response: ProbeResponse.nullable() }).nullable(),
  refresh: z
    .object({
      status: z.enum(['succeeded', 'failed', 'connect_error', 'no_refresh_token']),
      http_response: ProbeResponse.nullable(),
    })
    .nullable(),
  validated_at: Timestamp,
});
export type CredentialValidation = z.infer<typeof CredentialValidation>;

/** Normalises an MCP server's address. It ignores the host's case, a default port, a final slash and a fragment. */
export function serverKey(url: string): string {
  const { origin, pathname, search } = new URL(url);
  return origin + pathname.replace(/\/$/, '') + search;
}
