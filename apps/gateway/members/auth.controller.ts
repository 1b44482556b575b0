import { Controller, Inject } from '@nestjs/common';
import type { SignedIn } from '#protocol';
import { OPERATOR_TENANT, type Login } from '#store';
import { Authenticator } from '../auth/authenticator.ts';
import { Cookies, csrfTokenOf } from '../auth/cookies.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { PasswordAuth } from './password-auth.ts';

const BROWSER_COOKIE_SECONDS = 365 * 86_400;

type HttpExchange = Pick<ApiRequest<'signIn'>, 'http' | 'reply'>;

function loginOf({ http }: HttpExchange): Login {
  if (!http.login) throw new Error(`${http.url} does not ask for a person, so it has no login`);
  return http.login;
}

@Controller()
export class AuthController extends Service {
  @Inject(Authenticator) private readonly authenticator!: Authenticator;
  @Inject(Cookies) private readonly cookies!: Cookies;
  @Inject(PasswordAuth) private readonly passwordAuth!: PasswordAuth;

  @Serves('inspectInvitation')
  inspect(request: ApiRequest<'inspectInvitation'>) {
    return this.store.people.invitation(request.body.token);
  }

  @Serves('acceptInvitation')
  async accept(request: ApiRequest<'acceptInvitation'>) {
    const { raw, ip } = request.http;
    this.cookies.checkOrigin(raw);
    const current = await this.authenticator.loginOf(raw);
    if (current && request.body.password === undefined) this.cookies.checkCsrf(raw, current.token);
    const login = await this.passwordAuth.accept(request.body, ip, current);
    return login.id === current?.id ? this.present(login) : this.setLogin(request, login);
  }

  @Serves('signIn')
  async signIn(request: ApiRequest<'signIn'>) {
    const { raw, ip } = request.http;
    this.cookies.checkOrigin(raw);
    return this.setLogin(request, await this.passwordAuth.signIn(request.body, ip, this.cookies.get(raw, 'browser')));
  }

  @Serves('whoAmI')
  whoAmI(request: ApiRequest<'whoAmI'>) {
    return this.present(loginOf(request));
  }

  @Serves('changePassword')
  async changePassword(request: ApiRequest<'changePassword'>) {
    return this.setLogin(
      request,
      await this.passwordAuth.changePassword(loginOf(request), request.body, request.http.ip),
    );
  }

  @Serves('signOut')
  async signOut(request: ApiRequest<'signOut'>) {
    await this.store.people.signOut(loginOf(request));
    request.reply.header('set-cookie', this.cookies.setCookie('login', '', 0));
    return { type: 'signed_out' as const };
  }

  /** Also ends the login whose cookie is overwritten, since nobody could sign out of it any more. */
  private async setLogin({ http, reply }: HttpExchange, login: Login): Promise<SignedIn> {
    const { people } = this.store;
    const replaced = await this.authenticator.loginOf(http.raw);
    if (replaced) await people.signOut(replaced);
    reply.header('set-cookie', [
      this.cookies.setLogin(login),
      this.cookies.setCookie('browser', people.browserTokenFor(login), BROWSER_COOKIE_SECONDS),
    ]);
    return this.present(login);
  }

  private async present({ email, personId, realm, token, expiresAt }: Login): Promise<SignedIn> {
    const memberships = await this.store.people.memberships(personId);
    const owner = realm === OPERATOR_TENANT ? 'installation' : 'tenant';
    const oidc = realm === null ? null : owner;
    return { email, memberships, oidc, csrf_token: csrfTokenOf(token), expires_at: expiresAt.toISOString() };
  }
}
