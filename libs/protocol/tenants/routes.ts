import { CreateApiKey, NewApiKey } from '../api-keys/api-keys.ts';
import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { CreateTenant, NewTenant, Tenant, UpdateTenant } from './tenants.ts';

export const tenantRoutes = defineRoutes({
  createTenant: {
    method: 'POST',
    path: '/v1/tenants',
    access: 'operator',
    summary: 'Create a tenant and its first admin key',
    body: CreateTenant,
    reply: NewTenant,
  },
  listTenants: {
    method: 'GET',
    path: '/v1/tenants',
    access: 'operator',
    summary: 'List tenants',
    query: PageQuery,
    reply: pageOf(Tenant),
  },
  getTenant: { method: 'GET', path: '/v1/tenants/:id', access: 'operator', summary: 'Get a tenant', reply: Tenant },
  updateTenant: {
    method: 'POST',
    path: '/v1/tenants/:id',
    access: 'operator',
    summary: "Change a tenant's name or quotas, or lift its suspension",
    body: conditional(UpdateTenant),
    reply: Tenant,
  },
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
  deleteTenant: {
    method: 'DELETE',
    path: '/v1/tenants/:id',
    access: 'operator',
    summary: 'Delete a tenant and all its data',
    reply: deleted('tenant_deleted'),
  },
});
