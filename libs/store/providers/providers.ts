import {
  newId,
  type CreateProvider,
  type Page,
  type PageQuery,
  type Provider,
  type ProviderModel,
  type ProviderSecrets,
  type ProviderType,
  type ReportedModels,
  type UpdateProvider,
} from '#protocol';
import type { Provider as Columns } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { OPERATOR_TENANT, Scoped } from '../tenancy/scope.ts';

export interface UsableProvider {
  id: string;
  name: string;
  type: ProviderType;
  baseUrl: string | null;
  models: ProviderModel[];
  shared: boolean;
  reported: ReportedModels;
  updatedAt: Date;
  /** Throws a SetupError if the secrets were stored under another PADDOCK_SECRET_KEY. */
  secrets(): ProviderSecrets;
}

type Sealed = Pick<Columns, 'sealedKey' | 'sealedCredentials' | 'sealedHeaders' | 'sealedBody'>;

const USABLE = `
  SELECT id, name, type, base_url AS "baseUrl", models, reported, tenant_id = $2 AS shared, updated_at AS "updatedAt",
    sealed_key AS "sealedKey", sealed_credentials AS "sealedCredentials", sealed_headers AS "sealedHeaders",
    sealed_body AS "sealedBody"
  FROM providers WHERE tenant_id IN ($1, $2) ORDER BY id`;

export class Providers extends Scoped {
  /** The tenant's own providers and the operator's, oldest first. */
  async usable(): Promise<UsableProvider[]> {
    const rows = await this.query<Omit<UsableProvider, 'secrets'> & Sealed>(USABLE, [OPERATOR_TENANT]);
    const { sealer } = this.scope;
    return rows.map(({ sealedKey, sealedCredentials, sealedHeaders, sealedBody, ...row }) => {
      const open = <T>(sealed: string | null): T | null =>
        sealed ? (JSON.parse(sealer.open(sealed, row.id)) as T) : null;
      const secrets = (): ProviderSecrets => ({
        apiKey: sealedKey && sealer.open(sealedKey, row.id),
        credentials: open(sealedCredentials),
        extraHeaders: open(sealedHeaders),
        extraBody: open(sealedBody),
      });
      return { ...row, secrets };
    });
  }

  /** Resolves to null if the name is taken. */
  async create({ name, type, base_url, models = [], ...secrets }: CreateProvider): Promise<Provider | null> {
    const id = newId('prov');
    const data = { tenantId: this.tenantId, id, name, type, baseUrl: base_url, models, ...this.sealed(secrets, id) };
    const [row] = await this.orm.provider.createManyAndReturn({ data, skipDuplicates: true });
    return row ? this.present(row) : null;
  }

  lock(id: string): void {
    this.lockRow('providers', id);
  }

  async get(id: string): Promise<Provider | null> {
    const row = await this.orm.provider.findFirst({ where: { ...this.visible, id } });
    return row && this.present(row);
  }

  async list(query: PageQuery): Promise<Page<Provider>> {
    const rows = await this.orm.provider.findMany(pageById(this.visible, query));
    return presentPage(rows, query, (row) => this.present(row));
  }

  async update(id: string, { base_url, models, ...secrets }: UpdateProvider): Promise<Provider | null> {
    const moved = base_url !== undefined && { baseUrl: base_url, reported: {} };
    const data = { ...moved, models, listingDueAt: new Date(0), ...this.sealed(secrets, id) };
    await this.orm.provider.updateMany({ where: { tenantId: this.tenantId, id }, data });
    return this.get(id);
  }

  /** Saves the models that the provider listed, unless the provider has been changed since it was read. */
  async saveReported({ id, updatedAt }: UsableProvider, reported: ReportedModels, goodForMs: number): Promise<void> {
    await this.query(
      `UPDATE providers SET reported = $4, listing_due_at = now() + $5 * interval '1 ms'
       WHERE tenant_id = $1 AND id = $2 AND updated_at = $3`,
      [id, updatedAt, JSON.stringify(reported), goodForMs],
    );
  }

  async delete(id: string): Promise<void> {
    await this.orm.provider.deleteMany({ where: { tenantId: this.tenantId, id } });
  }

  private get visible() {
    return { tenantId: { in: [this.tenantId, OPERATOR_TENANT] } };
  }

  /** Seals the secrets that are given into their columns. A secret that is null or empty is removed. */
  private sealed(
    { api_key, credentials, extra_headers, extra_body }: Omit<UpdateProvider, 'base_url' | 'models'>,
    id: string,
  ) {
    const { sealer } = this.scope;
    const seal = (value: object | null): string | null =>
      value && Object.keys(value).length > 0 ? sealer.seal(JSON.stringify(value), id) : null;
    return {
      ...(api_key !== undefined && { sealedKey: api_key ? sealer.seal(api_key, id) : null }),
      ...(credentials !== undefined && {
        sealedCredentials: seal(credentials),
        credentialsType: credentials?.type ?? null,
      }),
      ...(extra_headers !== undefined && {
        sealedHeaders: seal(extra_headers),
        headerNames: Object.keys(extra_headers ?? {}),
      }),
      ...(extra_body !== undefined && { sealedBody: seal(extra_body), bodyNames: Object.keys(extra_body ?? {}) }),
    };
  }

  private present(row: Columns): Provider {
    // Tenants do not see the address or the configuration of the operator's providers.
    const own = row.tenantId === this.tenantId;
    return {
      id: row.id,
      name: row.name,
      type: stored(row.type),
      base_url: own ? row.baseUrl : null,
      has_api_key: row.sealedKey !== null,
      credentials_type: stored(row.credentialsType),
      extra_header_names: own ? stored(row.headerNames) : [],
      extra_body_names: own ? stored(row.bodyNames) : [],
      models: stored(row.models),
      shared: row.tenantId === OPERATOR_TENANT,
      created_at: row.createdAt.toISOString(),
      updated_at: row.updatedAt.toISOString(),
    };
  }
}
