import { newId, type Environment, type Metadata, type Networking, type Page, type PageQuery } from '#protocol';
import type { Environment as Columns } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { byId, pageById, toPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

export interface EnvironmentFields {
  name: string;
  description: string | null;
  networking: Networking;
  metadata: Metadata;
}

function present(row: Columns): Environment {
  return {
    id: row.id,
    type: 'environment',
    name: row.name,
    description: row.description,
    config: {
      type: 'cloud',
      networking: stored(row.networking),
      packages: { type: 'packages', apt: [], cargo: [], gem: [], go: [], npm: [], pip: [] },
    },
    metadata: stored(row.metadata),
    created_at: row.createdAt.toISOString(),
    updated_at: row.updatedAt.toISOString(),
    archived_at: row.archivedAt?.toISOString() ?? null,
  };
}

export class Environments extends Scoped {
  async create(fields: EnvironmentFields): Promise<Environment> {
    return present(
      await this.orm.environment.create({ data: { tenantId: this.tenantId, id: newId('env'), ...fields } }),
    );
  }

  /** Undefined only if there is no such session. */
  async networkingOf(sessionId: string): Promise<Networking | undefined> {
    const [row] = await this.scope.tx.query<{ networking: Networking }>(
      `SELECT networking FROM environments
       WHERE tenant_id = $1 AND id = (SELECT environment_id FROM sessions WHERE tenant_id = $1 AND id = $2)`,
      [this.tenantId, sessionId],
    );
    return row?.networking;
  }

  async get(id: string): Promise<Environment | null> {
    const row = await this.orm.environment.findUnique({ where: this.key(id) });
    return row && present(row);
  }

  /** `to change` excludes every other lock, `to use` only that one. */
  lock(id: string, purpose: 'to change' | 'to use'): Promise<Environment | null> {
    const strength = purpose === 'to change' ? 'UPDATE' : 'KEY SHARE';
    this.scope.tx.send(`SELECT FROM environments WHERE tenant_id = $1 AND id = $2 FOR ${strength}`, [
      this.tenantId,
      id,
    ]);
    return this.get(id);
  }

  async list(query: PageQuery & { include_archived: boolean }): Promise<Page<Environment>> {
    const where = { tenantId: this.tenantId, archivedAt: query.include_archived ? undefined : null };
    return toPage((await this.orm.environment.findMany(pageById(where, query))).map(present), query, byId);
  }

  async update(id: string, data: EnvironmentFields | { archivedAt: Date }): Promise<Environment> {
    return present(await this.orm.environment.update({ where: this.key(id), data }));
  }

  async inUse(id: string): Promise<boolean> {
    return (
      (await this.orm.session.findFirst({
        where: { tenantId: this.tenantId, environmentId: id },
        select: { id: true },
      })) !== null
    );
  }

  async delete(id: string): Promise<void> {
    await this.orm.environment.delete({ where: this.key(id) });
  }
}
