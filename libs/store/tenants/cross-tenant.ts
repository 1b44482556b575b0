import type { Page, PageQuery, Tenant } from '#protocol';
import { CrossTenant } from '../tenancy/cross-tenant.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { OPERATOR_TENANT } from '../tenancy/scope.ts';
import { presentTenant, type QuotaSettings } from './account.ts';

export class AllTenants extends CrossTenant {
  async list(query: PageQuery, settings: QuotaSettings): Promise<Page<Tenant>> {
    const page = pageById({ NOT: { id: OPERATOR_TENANT } }, query);
    const rows = await this.transact(async (tx) => tx.orm.tenant.findMany(page));
    return presentPage(rows, query, (row) => presentTenant(row, settings));
  }
}
