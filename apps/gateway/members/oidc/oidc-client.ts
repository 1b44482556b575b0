import { Injectable } from '@nestjs/common';
import * as oidc from 'openid-client';
import { z } from 'zod';
import { AddressError, readStart } from '#egress';
import { api, ApiError, Email, invalidRequest, messageOf, shorten, storable, type OidcFailure } from '#protocol';
import type { UsableConnection, OidcIdentity } from '#store';
import { Service, type PublicUrl } from '../../http/service.ts';

const TIMEOUT_SECONDS = 10;
const MAX_REPLY_BYTES = 1024 * 1024;

/** The secrets that tie the issuer's response to one browser's request. */
export const OidcChallenge = z.object({ state: z.string(), nonce: z.string(), verifier: z.string() });
type OidcChallenge = z.infer<typeof OidcChallenge>;

const VerifiedEmail = z.object({
  // The email is checked before it is lower-cased, which would turn the Kelvin sign into a k.
  email: z.string().regex(z.regexes.html5Email).pipe(Email),
  name: z.string().trim().min(1).optional().catch(undefined),
});

/** Microsoft Entra ID sends no email_verified. Its optional xms_edov says that the owner of the email's domain is verified. */
const verification = (claims: Record<string, unknown>): unknown => claims['email_verified'] ?? claims['xms_edov'];
const TrueClaim = z.literal([true, 'true', '1']);

type ClientRegistration = Pick<UsableConnection, 'issuer' | 'client_id' | 'clientSecret' | 'privateHosts' | 'realm'>;

/**
 * Each realm has its own redirect URI. With a shared one, a tenant's issuer could forward a visitor to another issuer,
 * and would then receive that issuer's authorization code.
 */
export const redirectUri = ({ value }: PublicUrl, realm: string): string =>
  value + api.finishOidc.path.replace(':tenant', realm);

/** A failed sign-in. The person sees the reason, and the message goes to the audit trail. */
export class SignInFailure extends Error {
  constructor(
    readonly reason: OidcFailure,
    message: string,
  ) {
    super(message);
  }
}

/** The innermost cause. openid-client wraps it in errors of its own, whose messages say little. */
function rootCause(error: unknown): Error | undefined {
  return error instanceof Error ? (rootCause(error.cause) ?? error) : undefined;
}

/** The issuer's own descriptions are left out, since they may quote the secret that it was sent. */
function describeIssuerError(error: unknown): string {
  if (error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError)
    return `The issuer answered ${shorten(error.error, 50)}.`;
  const cause = rootCause(error);
  return cause instanceof SyntaxError ? 'The reply is not JSON.' : shorten(messageOf(cause ?? error), 300);
}

async function withSizeLimit(response: Response): Promise<Response> {
  const { bytes, whole } = await readStart(response.body, MAX_REPLY_BYTES);
  if (!whole) throw new Error(`The reply is larger than ${MAX_REPLY_BYTES} bytes.`);
  return new Response(bytes.length > 0 ? bytes : null, { status: response.status, headers: response.headers });
}

/** Makes all requests to OIDC issuers. Nothing is cached, so new keys and a changed connection take effect at once. */
@Injectable()
export class OidcClient extends Service {
  /** Builds the issuer's authorization URL for one sign-in. Throws if the issuer's discovery document is unusable. */
  async begin(client: ClientRegistration, redirect_uri: string): Promise<{ url: string; challenge: OidcChallenge }> {
    const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()];
    try {
      const { href } = oidc.buildAuthorizationUrl(await this.discover(client), {
        redirect_uri,
        scope: 'openid email profile',
        state,
        nonce,
        code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
        code_challenge_method: 'S256',
      });
      return { url: href, challenge: { state, nonce, verifier } };
    } catch (error) {
      const cause = rootCause(error);
      if (cause instanceof AddressError && cause.code === 'ADDRESS_REFUSED')
        throw new ApiError('address_refused', `issuer: ${cause.message}`);
      throw invalidRequest(
        `issuer: must serve /.well-known/openid-configuration, under exactly this name. ${describeIssuerError(error)}`,
      );
    }
  }

  /** @param callback The address that the issuer sent the browser to. */
  async finish(client: ClientRegistration, callback: URL, challenge: OidcChallenge): Promise<OidcIdentity> {
    const { token, profile } = await this.exchange(client, callback, challenge).catch((error: unknown) => {
      const denied = error instanceof oidc.AuthorizationResponseError && error.error === 'access_denied';
      throw new SignInFailure(denied ? 'denied' : 'issuer_failed', describeIssuerError(error));
    });
    // A subject that had to be altered for storage could collide with another.
    if (!/^[ -~]{1,255}$/.test(token.sub))
      throw new SignInFailure('issuer_failed', 'The subject is not 1 to 255 ASCII characters.');
    const { data } = VerifiedEmail.safeParse(profile);
    if (!data || !TrueClaim.safeParse(verification(profile)).success) {
      throw new SignInFailure(
        'email_unverified',
        "The issuer gave no email with email_verified: true. For Microsoft Entra ID, add the optional claims email and xms_edov to the application's ID token.",
      );
    }
    const name = data.name && storable(shorten(data.name, 200));
    return { issuer: token.iss, subject: token.sub, email: data.email, name };
  }

  private async exchange(client: ClientRegistration, callback: URL, { state, nonce, verifier }: OidcChallenge) {
    const configuration = await this.discover(client);
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await oidc.authorizationCodeGrant(configuration, callback, checks);
    const token = tokens.claims();
    if (!token) throw new Error('The issuer sent no ID token.');
    // The email and its verification claim must come from the same source, or they could refer to different addresses.
    const complete = verification(token) !== undefined || !configuration.serverMetadata().userinfo_endpoint;
    return {
      token,
      profile: complete ? token : await oidc.fetchUserInfo(configuration, tokens.access_token, token.sub),
    };
  }

  private discover(client: ClientRegistration): Promise<oidc.Configuration> {
    const issuer = new URL(client.issuer);
    const fetch = this.egress.fetchFor(client.privateHosts, client.realm);
    const authenticate: oidc.ClientAuth = (server, ...request) => {
      const inBody = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
      (inBody ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(client.clientSecret())(server, ...request);
    };
    return oidc.discovery(issuer, client.client_id, undefined, authenticate, {
      [oidc.customFetch]: async (url, options) => withSizeLimit(await fetch(url, options)),
      timeout: TIMEOUT_SECONDS,
      execute: [oidc.enableNonRepudiationChecks, ...(issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : [])],
    });
  }
}
