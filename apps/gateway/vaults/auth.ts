// Splits a request's `auth` into the part that may be shown and the secrets that must be encrypted.
import { ApiError, invalidRequest, type CreateCredential, type CredentialAuth, type UpdateCredential } from '#protocol';
import type { CredentialSecrets } from '#store';

interface SplitAuth {
  auth: CredentialAuth;
  secrets: CredentialSecrets;
}

type AuthUpdate = NonNullable<UpdateCredential['auth']>;
type OfType<Union, Type> = Extract<Union, { type: Type }>;

const invalid = (message: string): ApiError => invalidRequest(`auth.${message}`);

function checkInjection({ header, body }: { header: boolean; body: boolean }, value: string): void {
  if (!header && !body) throw invalid('injection_location: would leave the secret unused. Turn on header or body.');
  if (value && !value.trim()) throw invalid('secret_value: holds nothing but spaces.');
  if (header && /[^\t -~\u{80}-\u{10ffff}]/u.test(value.trim())) {
    throw invalid(
      'secret_value: holds a line break or another control character, which no header can carry. Remove it, or set injection_location to the body alone.',
    );
  }
}

function expiry(time: string | null | undefined): string | null {
  if (!time) return null;
  if (Date.parse(time) <= Date.now()) throw invalid('expires_at: is in the past. Give a later time, or leave it out.');
  return new Date(time).toISOString();
}

export function splitAuth(given: CreateCredential['auth']): SplitAuth {
  if (given.type === 'environment_variable') {
    const { secret_value: value, ...shown } = given;
    const injection_location = { header: false, body: false, ...given.injection_location };
    checkInjection(injection_location, value);
    return { auth: { ...shown, injection_location }, secrets: { value } };
  }
  const { type, mcp_server_url } = given;
  if (type === 'static_bearer') return { auth: { type, mcp_server_url }, secrets: { value: given.token } };

  const auth = { type, mcp_server_url, expires_at: expiry(given.expires_at), refresh: null };
  if (!given.refresh) return { auth, secrets: { value: given.access_token } };
  const { refresh_token, token_endpoint_auth: client, resource, scope, ...shown } = given.refresh;
  const refresh = {
    ...shown,
    token_endpoint_auth: { type: client.type },
    resource: resource || null,
    scope: scope || null,
  };
  const clientSecret = client.type === 'none' ? null : client.client_secret;
  return {
    auth: { ...auth, refresh },
    secrets: { value: given.access_token, refreshToken: refresh_token, clientSecret },
  };
}

function patchOAuth(current: OfType<CredentialAuth, 'mcp_oauth'>, patch: OfType<AuthUpdate, 'mcp_oauth'>): SplitAuth {
  const expires_at = patch.expires_at === undefined ? current.expires_at : expiry(patch.expires_at);
  if (!patch.refresh) return { auth: { ...current, expires_at }, secrets: { value: patch.access_token } };
  if (!current.refresh) throw invalid('refresh: this credential was made without one. Create another credential.');
  const { refresh_token, token_endpoint_auth: client, scope } = patch.refresh;
  if (client && current.refresh.token_endpoint_auth.type === 'none')
    throw invalid('refresh.token_endpoint_auth: is "none", which cannot be changed. Create another credential.');
  return {
    auth: { ...current, expires_at, refresh: { ...current.refresh, scope: (scope ?? current.refresh.scope) || null } },
    secrets: { value: patch.access_token, refreshToken: refresh_token, clientSecret: client?.client_secret },
  };
}

/**
 * Anyone who may edit a credential could read its secret by sending it to a host of their own. A change that allows a
 * new destination must therefore include the secret.
 */
function patchVariable(
  current: OfType<CredentialAuth, 'environment_variable'>,
  patch: OfType<AuthUpdate, 'environment_variable'>,
): SplitAuth {
  const { secret_value: value } = patch;
  const { networking: before, injection_location: was } = current;
  const networking = patch.networking ?? before;
  const locations = { ...was, ...patch.injection_location };
  checkInjection(locations, value ?? '');
  const newHost =
    before.type === 'limited' &&
    (networking.type === 'unrestricted' ||
      networking.allowed_hosts.some((host) => !before.allowed_hosts.includes(host)));
  if (!value && (newHost || (locations.header && !was.header) || (locations.body && !was.body))) {
    throw invalid(
      'secret_value: is required with a change that sends the secret to another host or place. Enter it again.',
    );
  }
  return { auth: { ...current, networking, injection_location: locations }, secrets: { value } };
}

export function patchAuth(current: CredentialAuth, patch: AuthUpdate | undefined): SplitAuth {
  if (!patch) return { auth: current, secrets: {} };
  if (current.type === 'environment_variable' && patch.type === current.type) return patchVariable(current, patch);
  if (current.type === 'mcp_oauth' && patch.type === current.type) return patchOAuth(current, patch);
  if (current.type === 'static_bearer' && patch.type === current.type)
    return { auth: current, secrets: { value: patch.token } };
  throw invalid(`type: is "${current.type}", which cannot be changed. Create another credential.`);
}
