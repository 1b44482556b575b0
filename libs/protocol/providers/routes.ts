import { deleted, pageOf, PageQuery } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { AvailableModel, ModelPage, ModelQuery } from './models.ts';
import { CreateProvider, Provider, ProviderTest, TestProvider, UpdateProvider } from './providers.ts';

export const providerRoutes = defineRoutes({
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
});

export const modelRoutes = defineRoutes({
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
