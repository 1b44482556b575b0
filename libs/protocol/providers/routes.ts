import { collection } from '../common/collection.ts';
import { deleted, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { AvailableModel, ModelPage, ModelQuery } from './models.ts';
import { CreateProvider, Provider, ProviderTest, TestProvider, UpdateProvider } from './providers.ts';

const providers = collection('/v1/providers', Provider, { read: 'admin_or_operator', write: 'admin_or_operator' });

export const providerRoutes = defineRoutes({
  createProvider: providers.create(
    "Connect a model provider; the operator's are shared with all tenants",
    CreateProvider,
  ),
  listProviders: providers.list('List providers', PageQuery),
  getProvider: providers.get('Get a provider'),
  updateProvider: providers.update('Change a provider', UpdateProvider),
  testProvider: {
    method: 'POST',
    path: '/v1/providers/:id/test',
    access: 'admin_or_operator',
    summary: "List a provider's models and have one call a tool",
    body: TestProvider,
    reply: ProviderTest,
  },
  deleteProvider: providers.delete('Delete a provider', deleted('provider_deleted')),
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
