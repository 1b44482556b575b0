import { newId, ApiError, type InvitationPreview, type Membership } from '#protocol';
import { stored } from '../postgres/orm.ts';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { accept, invalidInvitation, type Acceptance } from './acceptance.ts';
import { Logins, type Login, type LoginOptions } from './logins.cross-tenant.ts';

/** An email and a password hash, which together identify a person. */
export interface PasswordIdentity {
  email: string;
  passwordHash: string;
}

const DELETE_EXPIRED = [
  'DELETE FROM throttles WHERE key IN (SELECT key FROM throttles WHERE clear_at <= now() FOR UPDATE SKIP LOCKED)',
  "DELETE FROM invitations WHERE expires_at <= now() - interval '30 days'",
  'DELETE FROM logins WHERE expires_at <= now()',
  `DELETE FROM people WHERE id IN (
     SELECT id FROM people p WHERE NOT EXISTS (SELECT FROM members WHERE person_id = p.id) FOR UPDATE SKIP LOCKED)`,
];

const IS_A_MEMBER = { members: { some: {} } };

/**
 * People who sign in with a password. Emails are not verified, and an admin can accept their own invitation to any
 * address, so an email alone never identifies a person: the same email with another password is someone else, with other
 * tenants. Choosing a password never gives access to an existing person who has that password. Only a sign-in does,
 * because sign-ins are rate limited.
 */
export class People extends CrossTenant<'bus' | 'queues' | 'sealer'> {
  private seed: string | undefined;

  /** Everyone with this email has the same salt, so a sign-in computes one hash, and takes the same time if nobody matches. */
  async saltFor(email: string): Promise<string> {
    this.seed ??= (await this.transact((tx) => tx.orm.passwordSeed.findFirstOrThrow())).seed;
    return hashToken(`${this.seed} ${email}`);
  }

  /** Resolves to null if the token is unknown or expired, or if its person is no longer a member of any tenant. */
  async login(token: string): Promise<Login | null> {
    const row = await this.first<Omit<Login, 'token'>>(
      `SELECT l.id, l.person_id AS "personId", p.email, p.realm, l.expires_at AS "expiresAt"
       FROM logins l JOIN people p ON p.id = l.person_id
       WHERE l.hash = $1 AND l.expires_at > now() AND EXISTS (SELECT FROM members WHERE person_id = p.id)`,
      [hashToken(token)],
    );
    return row ? { ...row, token } : null;
  }

  /** In the order in which the person joined. */
  async memberships(personId: string): Promise<Membership[]> {
    const rows = await this.transact((tx) =>
      tx.orm.member.findMany({ where: { personId }, include: { tenant: true }, orderBy: { id: 'asc' } }),
    );
    return rows.map(({ id, name, role, tenant }) => ({
      tenant: { id: tenant.id, name: tenant.name, suspended: tenant.suspendedAt !== null },
      member: { id, name, role: stored(role) },
    }));
  }

  /**
   * Merges all people with this email and password into one. Their other logins end, since none of those has proved a
   * right to the others' tenants. `firstUse` is true if one of them chose the password and had not signed in with it yet.
   * @param personId If given, only this person may sign in.
   */
  signIn(
    identity: PasswordIdentity,
    options: LoginOptions,
    personId?: string,
  ): Promise<{ login: Login; firstUse: boolean } | null> {
    return this.withLogins(async (logins) => {
      const { orm } = logins.scope.tx;
      logins.lock(identity.email);
      const found = await orm.person.findMany({
        where: { ...identity, ...IS_A_MEMBER, id: personId },
        orderBy: { id: 'asc' },
      });
      const [person, ...duplicates] = found;
      if (!person) return null;
      for (const { id } of duplicates) {
        await orm.member.updateMany({ where: { personId: id }, data: { personId: person.id } });
        await orm.person.deleteMany({ where: { id } });
      }
      if (duplicates.length > 0) await logins.end(person.id);
      const firstUse = personId === undefined && found.some(({ passwordUsed }) => !passwordUsed);
      if (firstUse) await orm.person.update({ where: { id: person.id }, data: { passwordUsed: true } });
      return { login: await logins.start(person, options), firstUse };
    });
  }

  /** A token that a browser keeps, to show that this person has signed in from it before. */
  browserTokenFor({ personId, email }: Login): string {
    return this.services.sealer.seal(personId, `browser ${email}`);
  }

  /** The person's id, or null if the token is forged, is for another email or was sealed under an earlier secret key. */
  personOfBrowserToken(token: string, email: string): string | null {
    return this.services.sealer.tryOpen(token, `browser ${email}`);
  }

  auditFailedSignIn(email: string): Promise<void> {
    return this.withLogins((logins) => logins.auditFailure(email));
  }

  signOut({ id, personId }: Pick<Login, 'id' | 'personId'>): Promise<void> {
    return this.withLogins(async (logins) => {
      if (await logins.end(personId, { id })) await logins.audit(personId, 'member.signed_out');
    });
  }

  /** Ends all of the person's logins and starts a new one. Resolves to null if the current password is wrong. */
  changePassword(
    { personId, email }: Login,
    hashes: { current: string; next: string },
    options: LoginOptions,
  ): Promise<Login | null> {
    return this.withLogins(async (logins) => {
      const { orm } = logins.scope.tx;
      logins.lock(email);
      const person = await orm.person.findFirst({ where: { id: personId, passwordHash: hashes.current } });
      if (!person) return null;
      await logins.audit(personId, 'member.password_changed', { address: options.address });
      await orm.person.update({ where: { id: personId }, data: { passwordHash: hashes.next, passwordUsed: false } });
      await logins.end(personId);
      return logins.start(person, options);
    });
  }

  async invitation(token: string): Promise<InvitationPreview> {
    const where = { hash: hashToken(token), expiresAt: { gt: new Date() } };
    const row = await this.transact((tx) =>
      tx.orm.invitation.findFirst({ where, include: { tenant: true, member: true } }),
    );
    if (!row) throw invalidInvitation();
    const { email, tenant, member } = row;
    if (tenant.suspendedAt)
      throw new ApiError('tenant_suspended', 'This tenant is suspended. The operator can lift that.');
    return {
      purpose: member ? 'reset_password' : 'join',
      tenant: { id: tenant.id, name: tenant.name },
      email,
      role: stored((member ?? row).role),
      expires_at: row.expiresAt.toISOString(),
    };
  }

  /** The membership goes to the person who is signed in if they have this email and password, and otherwise to a new person. */
  acceptWithPassword(
    acceptance: Acceptance,
    identity: PasswordIdentity,
    options: LoginOptions,
    current: Login | null,
  ): Promise<Login> {
    return this.withLogins(async (logins) => {
      const { orm } = logins.scope.tx;
      logins.lock(identity.email);
      const person =
        (current && (await orm.person.findFirst({ where: { ...identity, logins: { some: { id: current.id } } } }))) ??
        (await orm.person.create({ data: { id: newId('person'), ...identity, passwordUsed: false } }));
      await accept(logins.scope, acceptance, person);
      return logins.start(person, options);
    });
  }

  /** Resolves to null if the login has just ended. */
  acceptSignedIn(acceptance: Acceptance, login: Login): Promise<Login | null> {
    return this.withLogins(async (logins) => {
      logins.lock(login.email);
      const person = await logins.scope.tx.orm.person.findFirst({ where: { logins: { some: { id: login.id } } } });
      if (person) await accept(logins.scope, acceptance, person);
      return person && login;
    });
  }

  /** Deletes rows that nothing can use any more. An expired invitation stays for a month, so that it can be reissued. */
  async deleteExpired(): Promise<void> {
    await this.transact(async (tx) => DELETE_EXPIRED.forEach((text) => tx.send(text)));
  }

  private withLogins<T>(work: (logins: Logins) => Promise<T>): Promise<T> {
    return this.transact((tx) => work(new Logins({ ...this.services, tx })));
  }
}
