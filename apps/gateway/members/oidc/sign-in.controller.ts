import { Controller, Inject } from '@nestjs/common';
import { z } from 'zod';
import { ApiError, OIDC_FAILURE_PARAMETER, StartOidc, SYSTEM, type ErrorCode, type OidcFailure } from '#protocol';
import { requireRealm, type Login, type UsableConnection } from '#store';
import { Authenticator } from '../../auth/authenticator.ts';
import { Cookies, sameSecret } from '../../auth/cookies.ts';
import { toApiError } from '../../http/errors.ts';
import { Serves, type ApiRequest } from '../../http/route.ts';
import { Service } from '../../http/service.ts';
import { addressLimit } from '../rate-limits.ts';
import { OidcChallenge, OidcClient, redirectUri, SignInFailure } from './oidc-client.ts';

const FLOW_SECONDS = 600;

/** A sign-in in progress. It is stored in the browser's cookie, so any gateway can finish it. */
const OidcFlow = z.object({
  ...StartOidc.shape,
  challenge: OidcChallenge,
  until: z.number(),
  /** The login that this one replaces. Its cookie is not sent on the redirect back from another site. */
  replaces: z.object({ id: z.string(), personId: z.string() }).nullable(),
});
type OidcFlow = z.infer<typeof OidcFlow>;

const REASONS: Partial<Record<ErrorCode, OidcFailure>> = {
  not_a_member: 'not_a_member',
  already_member: 'already_member',
  not_found: 'invitation_gone',
  tenant_suspended: 'invitation_gone',
};

@Controller()
export class OidcSignInController extends Service {
  @Inject(Authenticator) private readonly authenticator!: Authenticator;
  @Inject(Cookies) private readonly cookies!: Cookies;
  @Inject(OidcClient) private readonly oidcClient!: OidcClient;

  @Serves('listOidcChoices')
  async choices(request: ApiRequest<'listOidcChoices'>) {
    return { data: await this.store.identities.choices(request.query.tenant_id), next_page: null };
  }

  @Serves('startOidc')
  async start({ http, reply, body }: ApiRequest<'startOidc'>) {
    const { identities, people, throttles } = this.store;
    // The issuer redirects to the public URL, which would not receive a cookie that was set at an alias of it.
    this.cookies.checkOrigin(http.raw, { exactly: true });
    await throttles.spend([addressLimit(http.ip)]);
    const connection = await identities.connection(body.connection_id);
    if (!connection) throw new ApiError('not_found', 'This single sign-on is no longer offered. Reload the page.');
    if (body.invitation_token)
      requireRealm(connection.realm, (await people.invitation(body.invitation_token)).tenant.id);

    const { url, challenge } = await this.oidcClient
      .begin(connection, redirectUri(this.publicUrl, connection.realm))
      .catch(async (error: Error) => {
        await this.auditFailure(connection, new SignInFailure('issuer_failed', error.message));
        throw new ApiError(
          'issuer_failed',
          'Your identity provider is not answering. The audit trail tells an admin why.',
        );
      });
    const current = await this.authenticator.loginOf(http.raw);
    const replaces = current && { id: current.id, personId: current.personId };
    const flow: OidcFlow = { ...body, challenge, replaces, until: Date.now() + FLOW_SECONDS * 1000 };
    reply.header('set-cookie', this.cookies.setCookie('oidc', identities.sealFlow(flow), FLOW_SECONDS));
    return { url };
  }

  /** A browser navigates here, so every outcome is a redirect to a page and never a JSON error. */
  @Serves('finishOidc')
  async finish(request: ApiRequest<'finishOidc'>): Promise<void> {
    const { http, reply } = request;
    const callback = new URL(http.url, this.publicUrl.value);
    const flow = OidcFlow.safeParse(this.store.identities.openFlow(this.cookies.get(http.raw, 'oidc') ?? '')).data;
    const goTo = (url: string) => void reply.status(303).header('location', url);
    if (!flow || !sameSecret(flow.challenge.state, callback.searchParams.get('state') ?? ''))
      return goTo(this.failurePage(flow, 'expired'));

    reply.header('set-cookie', this.cookies.setCookie('oidc', '', 0));
    try {
      const login = await this.signIn(request, flow, callback.search);
      if (flow.replaces) await this.store.people.signOut(flow.replaces);
      reply.header('set-cookie', this.cookies.setLogin(login));
      goTo(this.publicUrl.value + flow.return_to);
    } catch (error) {
      goTo(this.failurePage(flow, this.failureOf(error, http.id).reason));
    }
  }

  private async signIn({ http, params }: ApiRequest<'finishOidc'>, flow: OidcFlow, search: string): Promise<Login> {
    const { identities, people, throttles } = this.store;
    const connection = await identities.connection(flow.connection_id);
    if (connection?.realm !== params.tenant || flow.until < Date.now())
      throw new SignInFailure('expired', 'The sign-in is too old, or came back to the address of another.');
    await throttles.spend([addressLimit(http.ip)]);
    try {
      const callback = new URL(redirectUri(this.publicUrl, connection.realm) + search);
      const identity = await this.oidcClient.finish(connection, callback, flow.challenge);
      const options = { address: http.ip, seconds: this.settings.PADDOCK_SIGN_IN_SECONDS };
      const { invitation_token: token } = flow;
      if (!token) return await identities.signIn(connection, identity, options);

      const { tenant, email, purpose } = await people.invitation(token);
      if (email !== null && email !== identity.email)
        throw new SignInFailure('wrong_email', `${identity.email} opened a link for ${email}.`);
      const name = purpose === 'join' ? identity.name : undefined;
      return await identities.signIn(connection, identity, options, { tenantId: tenant.id, token, name });
    } catch (error) {
      const failure = this.failureOf(error, http.id);
      await this.auditFailure(connection, failure);
      throw failure;
    }
  }

  private failureOf(error: unknown, requestId: string): SignInFailure {
    if (error instanceof SignInFailure) return error;
    const { code, message } = toApiError(error, this, requestId);
    return new SignInFailure(REASONS[code] ?? 'unavailable', message);
  }

  private auditFailure({ realm, id }: UsableConnection, { reason, message }: SignInFailure): Promise<void> {
    const details = { reason, message };
    return this.store.tenant(realm, async (tx) =>
      tx.audit.record({ action: 'oidc_connection.sign_in_failed', actor: SYSTEM, targetId: id, details }),
    );
  }

  /** The page where the person started the sign-in, and can try again. */
  private failurePage(flow: OidcFlow | undefined, reason: OidcFailure): string {
    const path = flow?.invitation_token ? `/invite#${flow.invitation_token}` : (flow?.return_to ?? '/');
    const page = new URL(this.publicUrl.value + path);
    page.searchParams.set(OIDC_FAILURE_PARAMETER, reason);
    return page.href;
  }
}
