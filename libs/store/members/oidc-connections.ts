import { newId, type CreateOidcConnection, type OidcConnection, type UpdateOidcConnection } from '#protocol';
import { Prisma, type OidcConnection as Columns } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { Scoped } from '../tenancy/scope.ts';

export function presentConnection({ id, name, issuer, clientId, autoJoin, createdAt }: Columns): OidcConnection {
  return { id, name, issuer, client_id: clientId, auto_join: stored(autoJoin), created_at: createdAt.toISOString() };
}

export class OidcConnections extends Scoped {
  /** Resolves to null if the tenant already has a connection. */
  async create(fields: CreateOidcConnection): Promise<OidcConnection | null> {
    const { name, issuer, client_id: clientId, client_secret, auto_join } = fields;
    const id = newId('oidc');
    const sealedSecret = this.scope.sealer.seal(client_secret, id);
    const data = {
      tenantId: this.tenantId,
      id,
      name,
      issuer,
      clientId,
      sealedSecret,
      autoJoin: auto_join ?? undefined,
    };
    const [row] = await this.orm.oidcConnection.createManyAndReturn({ data, skipDuplicates: true });
    return row ? presentConnection(row) : null;
  }

  async list(): Promise<OidcConnection[]> {
    return (await this.orm.oidcConnection.findMany({ where: { tenantId: this.tenantId } })).map(presentConnection);
  }

  async lock(id: string): Promise<OidcConnection | undefined> {
    this.lockRow('oidc_connections', id);
    return (await this.list()).find((connection) => connection.id === id);
  }

  async update(id: string, fields: UpdateOidcConnection): Promise<OidcConnection | null> {
    const { name, client_id: clientId, client_secret, auto_join } = fields;
    const sealedSecret = client_secret && this.scope.sealer.seal(client_secret, id);
    const where = { tenantId: this.tenantId, id };
    const data = { name, clientId, sealedSecret, autoJoin: auto_join === null ? Prisma.DbNull : auto_join };
    await this.orm.oidcConnection.updateMany({ where, data });
    const row = await this.orm.oidcConnection.findFirst({ where });
    return row && presentConnection(row);
  }

  /** A foreign key deletes the logins that the connection made. Its people stay members. */
  async delete(id: string): Promise<OidcConnection | null> {
    const where = { tenantId: this.tenantId, id };
    const row = await this.orm.oidcConnection.findFirst({ where });
    const { count } = await this.orm.oidcConnection.deleteMany({ where });
    return row && count > 0 ? presentConnection(row) : null;
  }
}
