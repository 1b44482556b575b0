import {
  newId,
  type CreateProvider,
  type Page,
  type PageQuery,
  type Provider,
  type ProviderModel,
  type ProviderType,
  type UpdateProvider,
} from '#protocol';
import type { Provider as Columns } from '../generated/client.ts';
import { stored } from '../orm.ts';
import { byId, pageById, toPage } from '../paging.ts';
import { OPERATOR_TENANT, Scoped } from '../scope.ts';

export interface UsableProvider {
  id: string;
  name: string;
  type: ProviderType;
  baseUrl: string | null;
  models: ProviderModel[];
  shared: boolean;
  /** Throws a SetupError if the key was stored under another PADDOCK_SECRET_KEY. */
  apiKey(): string | null;
}

export class Providers extends Scoped {
  /** The tenant's own and the operator's, oldest first. */
  async usable(): Promise<UsableProvider[]> {
    const rows = await this.scope.tx.query<Omit<UsableProvider, 'apiKey'> & { sealedKey: string | null }>(
      `SELECT id, name, type, base_url AS "baseUrl", models, tenant_id = $2 AS shared, sealed_key AS "sealedKey"
       FROM providers WHERE tenant_id IN ($1, $2) ORDER BY id`,
      [this.tenantId, OPERATOR_TENANT],
    );
    const { sealer } = this.scope;
    return rows.map(({ sealedKey, ...row }) => ({ ...row, apiKey: () => sealedKey && sealer.open(sealedKey, row.id) }));
  }

  /** Null if the name is taken. */
  async create({ name, type, base_url, api_key, models = [] }: CreateProvider): Promise<Provider | null> {
    const id = newId('prov');
    const data = {
      tenantId: this.tenantId,
      id,
      name,
      type,
      baseUrl: base_url,
      sealedKey: this.seal(api_key, id),
      models,
    };
    const [row] = await this.orm.provider.createManyAndReturn({ data, skipDuplicates: true });
    return row ? this.present(row) : null;
  }

  async get(id: string): Promise<Provider | null> {
    const row = await this.orm.provider.findFirst({ where: { ...this.visible, id } });
    return row && this.present(row);
  }

  async list(query: PageQuery): Promise<Page<Provider>> {
    const rows = await this.orm.provider.findMany(pageById(this.visible, query));
    return toPage(
      rows.map((row) => this.present(row)),
      query,
      byId,
    );
  }

  async update(id: string, { base_url, api_key, models }: UpdateProvider): Promise<Provider | null> {
    const data = { baseUrl: base_url, sealedKey: this.seal(api_key, id), models };
    await this.orm.provider.updateMany({ where: { tenantId: this.tenantId, id }, data });
    return this.get(id);
  }

  async delete(id: string): Promise<void> {
    await this.orm.provider.deleteMany({ where: { tenantId: this.tenantId, id } });
  }

  private get visible() {
    return { tenantId: { in: [this.tenantId, OPERATOR_TENANT] } };
  }

  private seal(key: string | null | undefined, id: string): string | null | undefined {
    if (key === undefined) return undefined;
    return key ? this.scope.sealer.seal(key, id) : null;
  }

  private present(row: Columns): Provider {
    return {
      id: row.id,
      name: row.name,
      type: stored(row.type),
      // The operator's addresses are no tenant's business.
      base_url: row.tenantId === this.tenantId ? row.baseUrl : null,
      has_api_key: row.sealedKey !== null,
      models: stored(row.models),
      shared: row.tenantId === OPERATOR_TENANT,
      created_at: row.createdAt.toISOString(),
      updated_at: row.updatedAt.toISOString(),
    };
  }
}
