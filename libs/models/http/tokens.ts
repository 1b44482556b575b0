// Exchanges a service account or an OAuth client's secret for an access token.
import { createHash, createPrivateKey } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { readStart } from '#egress';
import { at, parseJson, type ProviderCredentials } from '#protocol';
import { ProviderError } from '../providers/errors.ts';

export type TokenCredentials = Exclude<ProviderCredentials, { type: 'aws' }>;

const GOOGLE_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const MAX_REPLY_BYTES = 64 * 1024;
const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const HOUR_SECONDS = 3600;
/** A token is used for this share of its life, so that it does not expire during a request. */
const USED_SHARE = 0.8;

const tokens = new LRUCache<string, string>({ max: 1000, ttl: HOUR_SECONDS * 1000 });
const keyOf = (credentials: TokenCredentials): string =>
  createHash('sha256').update(JSON.stringify(credentials)).digest('base64');

export const forgetToken = (credentials: TokenCredentials): void => void tokens.delete(keyOf(credentials));

/** @param fetch Must go through the address check, since the tenant chose the token's URL. */
export async function accessToken(
  credentials: TokenCredentials,
  fetch: typeof globalThis.fetch,
  signal: AbortSignal,
): Promise<string> {
  const known = tokens.get(keyOf(credentials));
  if (known) return known;
  const { url, form } = await grantOf(credentials);
  const response = await fetch(url, { method: 'POST', body: new URLSearchParams(form), redirect: 'error', signal });
  const body = parseJson((await readStart(response.body, MAX_REPLY_BYTES)).bytes.toString());
  const token = at(body, 'access_token');
  if (!response.ok || typeof token !== 'string' || !/^[!-~]+$/.test(token)) {
    const said = [at(body, 'error'), at(body, 'error_description')].filter((part) => typeof part === 'string');
    const cause = response.status >= 500 || response.status === 429 ? 'unavailable' : 'misconfigured';
    throw new ProviderError(cause, [`${new URL(url).host} gave no access token`, ...said].join(': '), response.status);
  }
  const seconds = Math.min(Number(at(body, 'expires_in')) || HOUR_SECONDS, HOUR_SECONDS);
  tokens.set(keyOf(credentials), token, { ttl: Math.max(1, Math.floor(seconds * 1000 * USED_SHARE)) });
  return token;
}

/** Google's own libraries are not used, since they would bypass the address check and look for ambient credentials. */
async function grantOf(credentials: TokenCredentials): Promise<{ url: string; form: Record<string, string> }> {
  if (credentials.type === 'oauth_client') {
    const { token_url: url, client_id, client_secret, scope } = credentials;
    return { url, form: { grant_type: 'client_credentials', client_id, client_secret, ...(scope && { scope }) } };
  }
  const { client_email: iss, private_key, token_uri: url } = credentials;
  const { SignJWT } = await import('jose/jwt/sign');
  const iat = Math.floor(Date.now() / 1000);
  const jwt = new SignJWT({ iss, scope: GOOGLE_SCOPE, aud: url, iat, exp: iat + HOUR_SECONDS });
  try {
    const assertion = await jwt.setProtectedHeader({ alg: 'RS256', typ: 'JWT' }).sign(createPrivateKey(private_key));
    return { url, form: { grant_type: JWT_BEARER, assertion } };
  } catch {
    throw new ProviderError(
      'misconfigured',
      "the service account's private_key cannot be read. Give its key file as it is",
    );
  }
}
