// The refresh grant of RFC 6749, section 6.
import { z } from 'zod';
import { BearerToken, parseJson, type OAuthRefresh, type ProbeResponse } from '#protocol';
import { readText, Scrubber, unreachable } from './failure.ts';

export const EXCHANGE_MS = 15_000;
const MAX_REPLY_CHARS = 200_000;

const Granted = z.object({
  access_token: BearerToken,
  refresh_token: z.string().max(16_384).nullish(),
  expires_in: z.coerce.number().positive().max(1e9).optional().catch(undefined),
});

export type Exchange =
  | { status: 'succeeded'; granted: z.infer<typeof Granted> }
  | { status: 'failed' | 'connect_error' | 'no_refresh_token'; reason: string; response?: ProbeResponse };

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
    return { status: 'connect_error', reason: `the token endpoint ${unreachable(error).message}` };
  }
  if (response.ok) {
    const { data: granted } = Granted.safeParse(parseJson(await readText(response, MAX_REPLY_CHARS)));
    if (granted) return { status: 'succeeded', granted };
    return { status: 'failed', reason: "the token endpoint's reply holds no access_token" };
  }
  const scrubber = new Scrubber();
  for (const secret of [refreshToken, clientSecret, login]) scrubber.add(secret);
  const reason = `the token endpoint answered ${response.status}`;
  return { status: 'failed', reason, response: await scrubber.capture(response) };
}
