// The refresh grant of RFC 6749, section 6.
import * as oauth from 'oauth4webapi';
import { z } from 'zod';
import { at, BearerToken, parseJson, type OAuthRefresh, type ProbeResponse, type RefreshFault } from '#protocol';
import { readText, TokenScrubber, unreachable } from './errors.ts';

const EXCHANGE_MS = 30_000;
const MAX_REPLY_CHARS = 200_000;

/**
 * Each field is read separately, so that a new refresh token is kept whatever is wrong with the rest. The library's own
 * reader would drop the whole reply, and has no size limit.
 */
const TokenReply = z.object({
  access_token: BearerToken.optional().catch(undefined),
  refresh_token: z.string().min(1).optional().catch(undefined),
  expires_in: z.coerce.number().positive().max(1e9).optional().catch(undefined),
});

export interface RefreshFailure {
  status: 'failed' | 'connect_error' | 'no_refresh_token';
  reason: string;
  response?: ProbeResponse;
  /** After `unanswered`, the endpoint may have replaced the refresh token. */
  fault?: RefreshFault;
}

export type RefreshResult = { refreshToken?: string } & (
  | { status: 'succeeded'; accessToken: string; expiresIn?: number }
  | RefreshFailure
);

export async function requestRefresh(
  { token_endpoint, token_endpoint_auth: { type }, client_id, scope, resource }: OAuthRefresh,
  { refreshToken, clientSecret }: { refreshToken: string; clientSecret: string | null },
  send: typeof fetch,
): Promise<RefreshResult> {
  // The library's Basic login also escapes `-`, `_` and `.`, which a server that does not decode logins would refuse.
  const login = btoa([client_id, clientSecret ?? ''].map(encodeURIComponent).join(':'));
  const authenticate: oauth.ClientAuth = (_server, _client, form, headers) => {
    if (type === 'client_secret_basic') return headers.set('authorization', `Basic ${login}`);
    form.set('client_id', client_id);
    if (type === 'client_secret_post') form.set('client_secret', clientSecret ?? '');
  };
  const server = { issuer: token_endpoint, token_endpoint };
  let response: Response;
  try {
    // The library follows no redirect, which would take the secrets in the body along.
    response = await oauth.refreshTokenGrantRequest(server, { client_id }, authenticate, refreshToken, {
      additionalParameters: { ...(scope && { scope }), ...(resource && { resource }) },
      // No caller may cut it short: the reply can hold the only copy of the next refresh token.
      signal: AbortSignal.timeout(EXCHANGE_MS),
      [oauth.customFetch]: send,
      [oauth.allowInsecureRequests]: true,
    });
  } catch (error) {
    const { message, facts } = unreachable(error);
    const fault = facts.unsent ? undefined : 'unanswered';
    return { status: 'connect_error', reason: `the token endpoint ${message}`, fault };
  }
  if (response.ok) {
    const reply = parseJson(await readText(response, MAX_REPLY_CHARS));
    const { access_token: accessToken, refresh_token: next, expires_in } = TokenReply.safeParse(reply).data ?? {};
    if (accessToken) return { status: 'succeeded', accessToken, refreshToken: next, expiresIn: expires_in };
    // Some endpoints refuse with a 200 and an `error`.
    const fault = next ? undefined : at(reply, 'error') ? 'refused' : 'unanswered';
    return { status: 'failed', reason: "the token endpoint's reply holds no access_token", refreshToken: next, fault };
  }
  const scrubber = new TokenScrubber();
  for (const secret of [refreshToken, clientSecret, login]) scrubber.add(secret);
  const reason = `the token endpoint answered ${response.status}`;
  const fault =
    response.status >= 500 ? 'unanswered' : [400, 401, 403].includes(response.status) ? 'refused' : undefined;
  return { status: 'failed', reason, response: await scrubber.capture(response), fault };
}
