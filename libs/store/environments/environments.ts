import {
  managersOf,
  newId,
  packagesOf,
  type Environment,
  type EnvironmentVariables,
  type Metadata,
  type Networking,
  type Packages,
  type Page,
  type PageQuery,
} from '#protocol';
import { Prisma, type Environment as Columns } from '../generated/client.ts';
import { selectList, stored, timestampsOf } from '../postgres/orm.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

export interface EnvironmentFields {
  name: string;
  description: string | null;
  networking: Networking;
  image: string | null;
  variables: EnvironmentVariables;
  metadata: Metadata;
  selfHosted?: boolean;
  packages?: Packages;
  setup?: string | null;
  refresh?: string | null;
}

/** What a session's steps need to know of its environment. */
type SessionEnvironment = Pick<EnvironmentFields, 'networking' | 'variables'>;

const GET = `SELECT ${selectList('e', Object.keys(Prisma.EnvironmentScalarFieldEnum))} FROM environments e WHERE tenant_id = $1 AND id = $2`;

function present(row: Columns): Environment {
  return {
    id: row.id,
    type: 'environment',
    scope: 'organization',
    name: row.name,
    description: row.description,
    config: {
      type: row.selfHosted ? 'self_hosted' : 'cloud',
      networking: stored(row.networking),
      packages: packagesOf(stored(row.packages)),
    },
    paddock: { image: row.image, variables: stored(row.variables), setup: row.setup, refresh: row.refresh },
    metadata: stored(row.metadata),
    ...timestampsOf(row),
  };
}

const columnsOf = ({ packages = packagesOf({}), ...fields }: EnvironmentFields) => ({
  ...fields,
  packages: Object.fromEntries(managersOf(packages).map((manager) => [manager, packages[manager]])),
});

export class Environments extends Scoped {
  async create(fields: EnvironmentFields): Promise<Environment> {
    return present(
      await this.orm.environment.create({ data: { tenantId: this.tenantId, id: newId('env'), ...columnsOf(fields) } }),
    );
  }

  /** Resolves to undefined only if there is no such session. */
  ofSession(sessionId: string): Promise<SessionEnvironment | undefined> {
    return this.scalar(
      `SELECT jsonb_build_object('networking', networking, 'variables', variables) FROM environments
       WHERE tenant_id = $1 AND id = (SELECT environment_id FROM sessions WHERE tenant_id = $1 AND id = $2)`,
      [sessionId],
    );
  }

  async get(id: string): Promise<Environment | null> {
    const row = await this.first<Columns>(GET, [id]);
    return row ? present(row) : null;
  }

  /** A lock `to change` is exclusive. Any number of transactions may hold a lock `to use` at once. */
  lock(id: string, purpose: 'to change' | 'to use'): Promise<Environment | null> {
    this.lockRow('environments', id, purpose === 'to change' ? 'UPDATE' : 'KEY SHARE');
    return this.get(id);
  }

  async list(query: PageQuery & { include_archived: boolean }): Promise<Page<Environment>> {
    const where = { tenantId: this.tenantId, archivedAt: query.include_archived ? undefined : null };
    return presentPage(await this.orm.environment.findMany(pageById(where, query)), query, present);
  }

  async update(id: string, fields: EnvironmentFields | { archivedAt: Date }): Promise<Environment> {
    const data = 'archivedAt' in fields ? fields : columnsOf(fields);
    return present(await this.orm.environment.update({ where: this.key(id), data }));
  }

  inUse(id: string): Promise<boolean> {
    return this.exists('SELECT FROM sessions WHERE tenant_id = $1 AND environment_id = $2 LIMIT 1', [id]);
  }

  async delete(id: string): Promise<void> {
    await this.orm.environment.delete({ where: this.key(id) });
  }
}
