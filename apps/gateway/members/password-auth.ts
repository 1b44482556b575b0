import { Injectable } from '@nestjs/common';
import { ApiError, invalidRequest, type AcceptInvitation, type ChangePassword, type SignIn } from '#protocol';
import type { RateLimit, Login, LoginOptions } from '#store';
import { Service } from '../http/service.ts';
import { hashPassword } from './passwords.ts';
import { addressLimit, signInLimits, knownBrowserLimit, newPasswordLimit } from './rate-limits.ts';

/**
 * Handles every request that carries a password. An attempt is counted before it is hashed, so concurrent ones gain
 * nothing.
 */
@Injectable()
export class PasswordAuth extends Service {
  /** @param browserToken The cookie that an earlier sign-in set in this browser. */
  async signIn({ email, password }: SignIn, address: string, browserToken: string | undefined): Promise<Login> {
    const { people, throttles } = this.store;
    const { spent, personId } = await this.countAttempt(email, address, browserToken);
    const passwordHash = await this.hash(email, password, address);
    const signedIn = await people.signIn({ email, passwordHash }, this.loginOptions(address), personId);
    if (signedIn) {
      // A password's first use is not refunded. Otherwise anyone could set a guess as their own password, and sign in
      // for free to see whose tenants it opens.
      if (!signedIn.firstUse) await throttles.refund(spent);
      return signedIn.login;
    }
    // The reply does not wait for the audit entry, whose timing would reveal whether the email is a member's.
    people
      .auditFailedSignIn(email)
      .catch((err: unknown) => this.logger.warn({ err }, 'A failed sign-in was not audited'));
    throw new ApiError(
      'unauthenticated',
      "The email or the password is wrong. A tenant's admin can give you a link to choose a new password.",
    );
  }

  async accept(request: AcceptInvitation, address: string, current: Login | null): Promise<Login> {
    const { people, throttles } = this.store;
    const { token, name, password } = request;
    const { tenant, email: invited } = await people.invitation(token);
    const acceptance = { tenantId: tenant.id, token, name };
    const email = invited ?? request.email ?? current?.email;
    if (!email) throw invalidRequest('email: is required, because this invitation names none.');
    if (request.email && request.email !== email) {
      throw invalidRequest(`email: this invitation is for ${email}. Leave it out, or ask for another.`);
    }
    if (password !== undefined) {
      await throttles.spend([newPasswordLimit('accept', email, tenant.id)]);
      const passwordHash = await this.hash(email, password, address);
      return people.acceptWithPassword(acceptance, { email, passwordHash }, this.loginOptions(address), current);
    }
    const login = current?.email === email && (await people.acceptSignedIn(acceptance, current));
    if (!login) throw invalidRequest(`password: is required, unless you are signed in as ${email}.`);
    return login;
  }

  async changePassword(login: Login, request: ChangePassword, address: string): Promise<Login> {
    const { people, throttles } = this.store;
    const { email, personId, realm } = login;
    if (realm)
      throw new ApiError('forbidden', 'You use single sign-on, so your password is with your identity provider.');
    const [first] = await people.memberships(personId);
    await throttles.spend([newPasswordLimit('change', email, first?.tenant.id ?? personId)]);
    const [current, next] = await Promise.all([
      this.hash(email, request.current_password, address),
      this.hash(email, request.new_password, address),
    ]);
    const renewed = await people.changePassword(login, { current, next }, this.loginOptions(address));
    if (!renewed) throw new ApiError('wrong_password', 'current_password: is wrong, so nothing was changed.');
    return renewed;
  }

  /**
   * Spends one attempt. When others have used up the email's attempts, a browser that has signed in before may still
   * try, but only as the same person.
   */
  private async countAttempt(
    email: string,
    address: string,
    browserToken: string | undefined,
  ): Promise<{ spent: RateLimit[]; personId?: string }> {
    const { people, throttles } = this.store;
    try {
      const spent = signInLimits(email, address);
      await throttles.spend([...spent, addressLimit(address)]);
      return { spent };
    } catch (error) {
      const personId = error instanceof ApiError && browserToken && people.personOfBrowserToken(browserToken, email);
      if (!personId) throw error;
      await throttles.spend([knownBrowserLimit(personId)]);
      return { spent: [], personId };
    }
  }

  private async hash(email: string, password: string, address: string): Promise<string> {
    return hashPassword(password, await this.store.people.saltFor(email), address);
  }

  private loginOptions(address: string): LoginOptions {
    return { address, seconds: this.settings.PADDOCK_SIGN_IN_SECONDS };
  }
}
