import { newId, type Metadata, type Page, type PageQuery, type Vault } from '#protocol';
import type { Vault as Columns } from '../generated/client.ts';
import { stored, timestampsOf } from '../postgres/orm.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

interface VaultFields {
  displayName: string;
  metadata: Metadata;
}

function present(row: Columns): Vault {
  return {
    id: row.id,
    type: 'vault',
    display_name: row.displayName,
    metadata: stored(row.metadata),
    ...timestampsOf(row),
  };
}

export class Vaults extends Scoped {
  async create(fields: VaultFields): Promise<Vault> {
    return present(await this.orm.vault.create({ data: { tenantId: this.tenantId, id: newId('vlt'), ...fields } }));
  }

  async get(id: string): Promise<Vault | null> {
    const row = await this.orm.vault.findUnique({ where: this.key(id) });
    return row && present(row);
  }

  /** Taken before any change to the vault or to one of its credentials. */
  lock(id: string): Promise<Vault | null> {
    this.lockRow('vaults', id, 'UPDATE');
    return this.get(id);
  }

  async list(query: PageQuery & { include_archived: boolean }): Promise<Page<Vault>> {
    const where = { tenantId: this.tenantId, archivedAt: query.include_archived ? undefined : null };
    return presentPage(await this.orm.vault.findMany(pageById(where, query)), query, present);
  }

  async update(id: string, data: VaultFields | { archivedAt: Date }): Promise<Vault> {
    return present(await this.orm.vault.update({ where: this.key(id), data }));
  }

  async delete(id: string): Promise<void> {
    await this.orm.vault.delete({ where: this.key(id) });
  }
}
