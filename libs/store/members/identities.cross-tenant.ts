import { newId, ApiError, type OidcChoice, type OidcConnection, type Quotas } from '#protocol';
import type { Person } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { audit, memberActor } from '../tenancy/audit.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { notifyAccessChange, OPERATOR_TENANT, type QueryScope } from '../tenancy/scope.ts';
import { accept, type Acceptance } from './acceptance.ts';
import { Logins, type Login, type LoginOptions } from './logins.cross-tenant.ts';
import { Members } from './members.ts';
import { presentConnection } from './oidc-connections.ts';

export interface UsableConnection extends OidcConnection {
  /** The id of the tenant that owns the connection, which may be the operator's. */
  realm: string;
  privateHosts: string[];
  /** Throws a SetupError if the secret was stored under another PADDOCK_SECRET_KEY. */
  clientSecret(): string;
}

/** Who an issuer says that a person is. The issuer has verified the email. */
export interface OidcIdentity {
  issuer: string;
  subject: string;
  email: string;
  name: string | undefined;
}

const ACTIVE = { tenant: { suspendedAt: null } };
const FLOW = 'oidc flow';

/** People who sign in through OIDC. Each is identified by realm, issuer and subject, and never by email. */
export class Identities extends CrossTenant<'bus' | 'queues' | 'sealer'> {
  async choices(tenantId = OPERATOR_TENANT): Promise<OidcChoice[]> {
    const where = { ...ACTIVE, tenantId: { in: [tenantId, OPERATOR_TENANT] } };
    return this.transact((tx) =>
      tx.orm.oidcConnection.findMany({ where, select: { id: true, name: true }, orderBy: { tenantId: 'desc' } }),
    );
  }

  async connection(id: string): Promise<UsableConnection | null> {
    const row = await this.transact((tx) =>
      tx.orm.oidcConnection.findFirst({ where: { ...ACTIVE, id }, include: { tenant: true } }),
    );
    return (
      row && {
        ...presentConnection(row),
        realm: row.tenantId,
        privateHosts: stored<Quotas>(row.tenant.quotas).private_hosts ?? [],
        clientSecret: () => this.services.sealer.open(row.sealedSecret, id),
      }
    );
  }

  /** Seals the state that a browser keeps while it visits the issuer, so that the browser can neither read nor change it. */
  sealFlow(flow: object): string {
    return this.services.sealer.seal(JSON.stringify(flow), FLOW);
  }

  /** Returns null if the state is forged, or was sealed under an earlier secret key. */
  openFlow(sealed: string): unknown {
    return JSON.parse(this.services.sealer.tryOpen(sealed, FLOW) ?? 'null');
  }

  /** Throws, and stores nothing, unless the person ends up as a member of some tenant. */
  signIn(
    through: UsableConnection,
    identity: OidcIdentity,
    options: LoginOptions,
    acceptance?: Acceptance,
  ): Promise<Login> {
    const { id, realm } = through;
    const { issuer, subject, email, name } = identity;
    return this.transact(async (tx) => {
      const { orm } = tx;
      const scope = { ...this.services, tx, tenantId: acceptance?.tenantId ?? realm };
      const members = new Members(scope);
      // Deleting the connection also takes this lock first.
      if (scope.tenantId !== OPERATOR_TENANT) members.lock();
      // The connection may have been changed or deleted while the issuer was answering.
      const [connection] = await tx.query<Pick<OidcConnection, 'auto_join'>>(
        'SELECT auto_join FROM oidc_connections WHERE id = $1 FOR SHARE',
        [id],
      );
      if (!connection) throw new ApiError('not_a_member', 'This connection has been deleted.');
      const person = await orm.person.upsert({
        where: { realm_issuer_subject: { realm, issuer, subject } },
        create: { id: newId('person'), realm, issuer, subject, email },
        update: { email },
      });
      if (acceptance) await accept(scope, acceptance, person);
      else if (connection.auto_join) await joinByDomain(scope, connection.auto_join, person, name);
      if (!(await orm.member.count({ where: { personId: person.id } }))) {
        const taken = await members.withEmail(email);
        throw new ApiError(taken ? 'already_member' : 'not_a_member', `${email} is no member by way of ${issuer}.`);
      }
      return new Logins(scope).start(person, options, id);
    });
  }

  /** The ids of the members who sign in through the tenant's own connection. */
  async membersOfRealm(tenantId: string): Promise<string[]> {
    const where = { tenantId, person: { realm: tenantId } };
    return (await this.transact((tx) => tx.orm.member.findMany({ where }))).map(({ id }) => id);
  }

  /** Makes the open streams of the realm's people check their access again. */
  notifyAccessChange(realm: string): Promise<void> {
    return this.transact(async (tx) => {
      const tenants = await tx.orm.tenant.findMany({ where: { members: { some: { person: { realm } } } } });
      for (const { id: tenantId } of tenants) notifyAccessChange({ ...this.services, tx, tenantId });
    });
  }
}

async function joinByDomain(
  scope: QueryScope,
  { domains, role }: NonNullable<OidcConnection['auto_join']>,
  { id: personId, email }: Person,
  name = email,
): Promise<void> {
  const members = new Members(scope);
  const domain = domains.find((each) => email.endsWith(`@${each}`));
  // Someone who was removed needs an invitation, or their next sign-in would undo the removal.
  if (!domain || (await members.wasRemoved(email))) return;
  if ((await members.heldBy(personId)) ?? (await members.withEmail(email))) return;
  const member = await members.create({ personId, email, role, name });
  const details = { email, role, domain };
  audit(scope, { action: 'member.joined', actor: memberActor(member), targetId: member.id, details });
}
