import { Controller } from '@nestjs/common';
import type { SignedIn } from '#protocol';
import { OPERATOR_TENANT, Store, type Login } from '#store';
import { Authenticator } from '../auth/authenticator.ts';
import { Browsers, csrfTokenOf } from '../auth/cookies.ts';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { SignIns } from './sign-ins.ts';

const MARK_SECONDS = 365 * 86_400;

type Exchange = Pick<Call<'signIn'>, 'request' | 'reply'>;

function loginOf({ request }: Exchange): Login {
  if (!request.login) throw new Error(`${request.url} does not ask for a person, so it has no login`);
  return request.login;
}

@Controller()
export class AuthController {
  constructor(
    private readonly store: Store,
    private readonly authenticator: Authenticator,
    private readonly browsers: Browsers,
    private readonly signIns: SignIns,
  ) {}

  @Serves('inspectInvitation')
  inspect(call: Call<'inspectInvitation'>) {
    return this.store.people.invitation(call.body.token);
  }

  @Serves('acceptInvitation')
  async accept(call: Call<'acceptInvitation'>) {
    const { raw, ip } = call.request;
    this.browsers.requireOwnOrigin(raw);
    const current = await this.authenticator.loginOf(raw);
    if (current && call.body.password === undefined) this.browsers.requireOwnPage(raw, current.token);
    const login = await this.signIns.accept(call.body, ip, current);
    return login.id === current?.id ? this.present(login) : this.welcome(call, login);
  }

  @Serves('signIn')
  async signIn(call: Call<'signIn'>) {
    const { raw, ip } = call.request;
    this.browsers.requireOwnOrigin(raw);
    return this.welcome(call, await this.signIns.signIn(call.body, ip, this.browsers.cookie(raw, 'browser')));
  }

  @Serves('whoAmI')
  whoAmI(call: Call<'whoAmI'>) {
    return this.present(loginOf(call));
  }

  @Serves('changePassword')
  async changePassword(call: Call<'changePassword'>) {
    return this.welcome(call, await this.signIns.changePassword(loginOf(call), call.body, call.request.ip));
  }

  @Serves('signOut')
  async signOut(call: Call<'signOut'>) {
    await this.store.people.signOut(loginOf(call));
    call.reply.header('set-cookie', this.browsers.setCookie('login', '', 0));
    return { type: 'signed_out' as const };
  }

  /** The login whose cookie is overwritten ends, since nobody could sign out of it any more. */
  private async welcome({ request, reply }: Exchange, login: Login): Promise<SignedIn> {
    const { people } = this.store;
    const replaced = await this.authenticator.loginOf(request.raw);
    if (replaced) await people.signOut(replaced);
    reply.header('set-cookie', [
      this.browsers.setLogin(login),
      this.browsers.setCookie('browser', people.browserTokenFor(login), MARK_SECONDS),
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
