// The one place where a request gets a provider's secrets. The SDKs are given a placeholder, so that they never look for
// credentials of their own.
import { AwsV4Signer } from 'aws4fetch';
import type { ProviderCredentials, ProviderSecrets } from '#protocol';
import { ProviderError } from '../providers/errors.ts';
import type { ModelRoute } from '../providers/route.ts';
import { accessToken, forgetToken } from './tokens.ts';

export interface ProviderAccess extends ProviderSecrets {
  /** Must go through the address check. */
  fetch: typeof fetch;
}

export const PLACEHOLDER_KEY = 'placeholder';

const KEY_HEADERS = ['authorization', 'x-api-key', 'x-goog-api-key', 'api-key'];
const AWS_REGION = /\bbedrock-runtime(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\./;

function keyHeader({ service, dialect }: ModelRoute, key: string): [string, string] {
  if (dialect === 'anthropic') return ['x-api-key', key];
  if (service === 'azure') return ['api-key', key];
  const isAccessToken = key.startsWith('ya29.');
  if (service === 'google' || (service === 'vertex' && !isAccessToken)) return ['x-goog-api-key', key];
  return ['authorization', `Bearer ${key}`];
}

const stringsIn = (value: unknown): string[] =>
  typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(stringsIn);

/** Adds a provider's credentials to its requests, and collects each secret that an error might echo. */
export class ProviderClient {
  readonly secrets: string[];

  constructor(
    private readonly route: ModelRoute,
    private readonly access: ProviderAccess,
  ) {
    const { apiKey, credentials, extraHeaders } = access;
    const given = Object.entries(credentials ?? {}).filter(([name]) => /secret|private|session_token/.test(name));
    // An error may echo a header's value without its scheme, such as Bearer.
    const headers = Object.values(extraHeaders ?? {}).flatMap((value) => [value, value.replace(/^\w+ +/, '')]);
    const inBody = stringsIn(access.extraBody).filter((value) => value.length >= 16);
    this.secrets = [...stringsIn([apiKey, Object.fromEntries(given)]), ...headers, ...inBody];
  }

  async fetch(
    target: string,
    init: { method?: string; headers?: RequestInit['headers']; body?: string; signal: AbortSignal },
  ): Promise<Response> {
    const { apiKey, credentials, extraHeaders, fetch } = this.access;
    const url = new URL(target);
    if (this.route.apiVersion && !url.searchParams.has('api-version'))
      url.searchParams.set('api-version', this.route.apiVersion);
    let headers = new Headers(init.headers);
    for (const name of KEY_HEADERS) headers.delete(name);
    if (apiKey) headers.set(...keyHeader(this.route, apiKey));
    if (credentials && credentials.type !== 'aws') {
      const token = await accessToken(credentials, fetch, init.signal);
      this.secrets.push(token);
      headers.set('authorization', `Bearer ${token}`);
    }
    for (const [name, value] of Object.entries(extraHeaders ?? {})) {
      // The SDK may have set betas of its own, which must be kept.
      if (name.toLowerCase() === 'anthropic-beta') headers.append(name, value);
      else headers.set(name, value);
    }
    if (credentials?.type === 'aws') headers = await signed(url, { ...init, headers }, credentials);

    const response = await fetch(url.href, { ...init, headers });
    if (response.status === 401 && credentials && credentials.type !== 'aws') forgetToken(credentials);
    return response;
  }
}

async function signed(
  url: URL,
  { method = 'GET', headers, body }: { method?: string; headers: Headers; body?: string },
  credentials: Extract<ProviderCredentials, { type: 'aws' }>,
): Promise<Headers> {
  const region = credentials.region ?? AWS_REGION.exec(url.hostname)?.[1];
  if (!region) throw new ProviderError('misconfigured', 'its base_url names no region, so its credentials need one');
  const signer = new AwsV4Signer({
    url: url.href,
    method,
    headers,
    body,
    service: 'bedrock',
    region,
    accessKeyId: credentials.access_key_id,
    secretAccessKey: credentials.secret_access_key,
    sessionToken: credentials.session_token,
  });
  return (await signer.sign()).headers;
}
