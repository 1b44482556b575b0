import { z } from 'zod';
import { ApiKey, CreateApiKey, Identity, NewApiKey, SocketTicket } from '../access.ts';
import { deleted, pageOf, PageQuery } from '../fields.ts';
import { Harness } from '../harnesses.ts';
import { AvailableModel, ModelPage, ModelQuery } from '../models.ts';
import { CreateProvider, Provider, ProviderTest, TestProvider, UpdateProvider } from '../providers.ts';
import { Resealing, SecretKeyStatus } from '../secret-key.ts';
import { CreateTenant, NewTenant, Tenant, UpdateTenant, WorkerStatus } from '../tenants.ts';
import { conditional } from './conditional.ts';
import { defineRoutes } from './route.ts';

export const administrationRoutes = defineRoutes({
  health: {
    method: 'GET',
    path: '/healthz',
    access: 'public',
    summary: 'Whether this gateway is alive',
    foreign: true,
    reply: z.object({ ok: z.boolean() }),
  },
  readiness: {
    method: 'GET',
    path: '/readyz',
    access: 'public',
    summary: 'Whether this gateway can serve, and how many workers are taking turns',
    foreign: true,
    reply: z.object({ ok: z.boolean(), database: z.boolean(), queue: z.boolean(), workers: z.int() }),
  },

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
  getSecretKey: {
    method: 'GET',
    path: '/v1/secret_key',
    access: 'operator',
    summary: 'Count the stored secrets by the key that encrypts them',
    reply: SecretKeyStatus,
  },
  resealSecrets: {
    method: 'POST',
    path: '/v1/secret_key/reseal',
    access: 'operator',
    summary: 'Move stored secrets from the spare key to the current one, for up to 10 s',
    reply: Resealing,
  },
  listWorkers: {
    method: 'GET',
    path: '/v1/workers',
    access: 'operator',
    summary: 'List the workers that are running, and those that fell silent within a day',
    query: PageQuery,
    reply: pageOf(WorkerStatus),
  },

  identity: { method: 'GET', path: '/v1/me', access: 'viewer', summary: 'Who the caller is', reply: Identity },
  createSocketTicket: {
    method: 'POST',
    path: '/v1/ws_tickets',
    access: 'viewer',
    summary: 'Get a single-use ticket for /v1/ws',
    reply: SocketTicket,
  },
  createApiKey: {
    method: 'POST',
    path: '/v1/api_keys',
    access: 'admin',
    summary: 'Create an API key',
    body: CreateApiKey,
    reply: NewApiKey,
  },
  listApiKeys: {
    method: 'GET',
    path: '/v1/api_keys',
    access: 'admin',
    summary: 'List API keys',
    query: PageQuery,
    reply: pageOf(ApiKey),
  },
  deleteApiKey: {
    method: 'DELETE',
    path: '/v1/api_keys/:id',
    access: 'admin',
    summary: 'Revoke a key and close its streams',
    reply: deleted('api_key_deleted'),
  },

  createProvider: {
    method: 'POST',
    path: '/v1/providers',
    access: 'admin_or_operator',
    summary: "Connect a model provider; the operator's are shared with all tenants",
    body: CreateProvider,
    reply: Provider,
  },
  listProviders: {
    method: 'GET',
    path: '/v1/providers',
    access: 'admin_or_operator',
    summary: 'List providers',
    query: PageQuery,
    reply: pageOf(Provider),
  },
  getProvider: {
    method: 'GET',
    path: '/v1/providers/:id',
    access: 'admin_or_operator',
    summary: 'Get a provider',
    reply: Provider,
  },
  updateProvider: {
    method: 'POST',
    path: '/v1/providers/:id',
    access: 'admin_or_operator',
    summary: 'Change a provider',
    body: conditional(UpdateProvider),
    reply: Provider,
  },
  testProvider: {
    method: 'POST',
    path: '/v1/providers/:id/test',
    access: 'admin_or_operator',
    summary: "List a provider's models and have one call a tool",
    body: TestProvider,
    reply: ProviderTest,
  },
  deleteProvider: {
    method: 'DELETE',
    path: '/v1/providers/:id',
    access: 'admin_or_operator',
    summary: 'Delete a provider',
    reply: deleted('provider_deleted'),
  },
  listHarnesses: {
    method: 'GET',
    path: '/v1/harnesses',
    access: 'viewer',
    summary: 'List the harnesses, and whether agents can use them',
    reply: pageOf(Harness),
  },
  listModels: {
    method: 'GET',
    path: '/v1/models',
    access: 'viewer',
    summary: 'List the models that agents can use',
    query: ModelQuery,
    reply: ModelPage,
  },
  getModel: {
    method: 'GET',
    path: '/v1/models/:id',
    access: 'viewer',
    summary: 'Get a model by any name that an agent may use for it, with its slashes encoded',
    reply: AvailableModel,
  },
});
