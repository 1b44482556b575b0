import type { z } from 'zod';
import type { CreateCredential, CredentialAuth, OAuthRefresh, UpdateCredential, VaultCredential } from '#protocol';

export const KINDS: Record<CredentialAuth['type'], { label: string; about: string }> = {
  environment_variable: {
    label: 'Variable',
    about: 'Commands get a placeholder, which becomes the secret on its way to these hosts.',
  },
  static_bearer: { label: 'MCP token', about: "Sent to the agent's MCP server at this URL." },
  mcp_oauth: {
    label: 'MCP OAuth',
    about: "Sent to the agent's MCP server at this URL, and renewed with a refresh token.",
  },
};

/** A credential as its form holds it. Secrets start empty, and an empty one keeps its stored value. */
export function fieldsOf(credential: VaultCredential | undefined) {
  const auth = credential?.auth;
  const variable = auth?.type === 'environment_variable' ? auth : undefined;
  const refresh = auth?.type === 'mcp_oauth' ? auth.refresh : undefined;
  return {
    type: auth?.type ?? 'environment_variable',
    display_name: credential?.display_name ?? '',
    secret: '',
    secret_name: variable?.secret_name ?? '',
    hosts: variable?.networking.type === 'limited' ? variable.networking.allowed_hosts.join('\n') : '',
    anyHost: variable?.networking.type === 'unrestricted',
    header: variable?.injection_location.header ?? true,
    body: variable?.injection_location.body ?? false,
    mcp_server_url: auth && 'mcp_server_url' in auth ? auth.mcp_server_url : '',
    renews: Boolean(refresh),
    token_endpoint: refresh?.token_endpoint ?? '',
    client_id: refresh?.client_id ?? '',
    refresh_token: '',
    clientAuth: refresh?.token_endpoint_auth.type ?? ('none' satisfies OAuthRefresh['token_endpoint_auth']['type']),
    client_secret: '',
  };
}
export type CredentialFields = ReturnType<typeof fieldsOf>;

const placesOf = ({ anyHost, hosts, header, body }: CredentialFields) => ({
  networking: anyHost
    ? { type: 'unrestricted' as const }
    : { type: 'limited' as const, allowed_hosts: hosts.match(/[^\s,]+/g) ?? [] },
  injection_location: { header, body },
});

export function newAuthOf(fields: CredentialFields): z.input<typeof CreateCredential>['auth'] {
  const {
    type,
    secret,
    secret_name,
    mcp_server_url,
    token_endpoint,
    client_id,
    refresh_token,
    clientAuth,
    client_secret,
  } = fields;
  if (type === 'environment_variable') return { type, secret_name, secret_value: secret, ...placesOf(fields) };
  if (type === 'static_bearer') return { type, mcp_server_url, token: secret };
  const token_endpoint_auth = clientAuth === 'none' ? { type: clientAuth } : { type: clientAuth, client_secret };
  const refresh = fields.renews ? { token_endpoint, client_id, refresh_token, token_endpoint_auth } : undefined;
  return { type, mcp_server_url, access_token: secret, refresh };
}

export function authPatchOf(fields: CredentialFields): z.input<typeof UpdateCredential>['auth'] {
  const { type, refresh_token, clientAuth, client_secret } = fields;
  const secret = fields.secret || undefined;
  if (type === 'environment_variable') return { type, secret_value: secret, ...placesOf(fields) };
  if (type === 'static_bearer') return { type, token: secret };
  const refresh = {
    ...(refresh_token && { refresh_token }),
    ...(client_secret && clientAuth !== 'none' && { token_endpoint_auth: { type: clientAuth, client_secret } }),
  };
  // A new token must not inherit the old token's expiry.
  return { type, ...(secret && { access_token: secret, expires_at: null }), ...(fields.renews && { refresh }) };
}
