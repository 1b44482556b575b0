// The refresh grant of RFC 6749, section 6.
import { z } from 'zod';
import { at, BearerToken, parseJson, type OAuthRefresh, type ProbeResponse, type RefreshFault } from '#protocol';
import { readText, Scrubber, unreachable } from './failure.ts';

const EXCHANGE_MS = 30_000;
const MAX_REPLY_CHARS = 200_000;

/** Each field is read by itself, so that a new refresh token is kept whatever is wrong with the rest. */
const Granted = z.object({
  access_token: BearerToken.optional().catch(undefined),
  refresh_token: z.string().min(1).optional().catch(undefined),
  expires_in: z.coerce.number().positive().max(1e9).optional().catch(undefined),
});

export interface Failed {
  status: 'failed' | 'connect_error' | 'no_refresh_token';
  reason: string;
  response?: ProbeResponse;
  /** After `unanswered`, the endpoint may have replaced the refresh token. */
  fault?: RefreshFault;
}

export type Exchange = { refreshToken?: string } & (
  | { status: 'succeeded'; accessToken: string; expiresIn?: number }
  | Failed
);

export async function exchange(
  { token_endpoint, token_endpoint_auth: { type }, client_id, scope, resource }: OAuthRefresh,
  { refreshToken, clientSecret }: { refreshToken: string; clientSecret: string | null },
  send: typeof fetch,
): Promise<Exchange> {
  const login = btoa([client_id, clientSecret ?? ''].map(encodeURIComponent).join(':'));
  const form = new URLSearchParams({
    grant_type: 'refresh_token',
    refresh_token: refreshToken,
    ...(type !== 'client_secret_basic' && { client_id }),
    ...(type === 'client_secret_post' && { client_secret: clientSecret ?? '' }),
    ...(scope && { scope }),
    ...(resource && { resource }),
  });
  let response: Response;
  try {
    response = await send(token_endpoint, {
      method: 'POST',
      headers: {
        accept: 'application/json',
        'content-type': 'application/x-www-form-urlencoded',
        ...(type === 'client_secret_basic' && { authorization: `Basic ${login}` }),
      },
      body: form.toString(),
      // A redirect would take the secrets in the body along.
      redirect: 'manual',
      // No caller may cut it short: the reply can hold the only copy of the next refresh token.
      signal: AbortSignal.timeout(EXCHANGE_MS),
    });
  } catch (error) {
    const { message, facts } = unreachable(error);
    return {
      status: 'connect_error',
      reason: `the token endpoint ${message}`,
      fault: facts.unsent ? undefined : 'unanswered',
    };
  }
  if (response.ok) {
    const reply = parseJson(await readText(response, MAX_REPLY_CHARS));
    const {
      access_token: accessToken,
      refresh_token: next,
      expires_in: expiresIn,
    } = Granted.safeParse(reply).data ?? {};
    if (accessToken) return { status: 'succeeded', accessToken, refreshToken: next, expiresIn };
    // Some endpoints refuse with a 200 and an `error`.
    const fault = next ? undefined : at(reply, 'error') ? 'refused' : 'unanswered';
    return { status: 'failed', reason: "the token endpoint's reply holds no access_token", refreshToken: next, fault };
  }
  const scrubber = new Scrubber();
  for (const secret of [refreshToken, clientSecret, login]) scrubber.add(secret);
  const reason = `the token endpoint answered ${response.status}`;
  const fault =
    response.status >= 500 ? 'unanswered' : [400, 401, 403].includes(response.status) ? 'refused' : undefined;
  return { status: 'failed', reason, response: await scrubber.capture(response), fault };
}
