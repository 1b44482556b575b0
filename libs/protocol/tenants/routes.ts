import { CreateApiKey, NewApiKey } from '../api-keys/api-keys.ts';
import { collection } from '../common/collection.ts';
import { deleted, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateTenant, NewTenant, Tenant, UpdateTenant } from './tenants.ts';

const tenants = collection('/v1/tenants', Tenant, { read: 'operator', write: 'operator' });

export const tenantRoutes = defineRoutes({
  createTenant: { ...tenants.create('Create a tenant and its first admin key', CreateTenant), reply: NewTenant },
  listTenants: tenants.list('List tenants', PageQuery),
  getTenant: tenants.get('Get a tenant'),
  updateTenant: tenants.update("Change a tenant's name or quotas, or lift its suspension", UpdateTenant),
  suspendTenant: {
    method: 'POST',
    path: '/v1/tenants/:id/suspend',
    access: 'operator',
    summary: "Refuse a tenant's requests and pause its turns",
    reply: Tenant,
  },
  createTenantKey: {
    method: 'POST',
    path: '/v1/tenants/:id/api_keys',
    access: 'operator',
    summary: 'Create a key for a tenant that has lost its own',
    body: CreateApiKey,
    reply: NewApiKey,
  },
  deleteTenant: tenants.delete('Delete a tenant and all its data', deleted('tenant_deleted')),
});
