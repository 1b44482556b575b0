import { Controller, Inject } from '@nestjs/common';
import { addressOf } from '#models';
import {
  ApiError,
  credentialsTypeOf,
  found,
  invalidRequest,
  PROVIDER_TYPES,
  type Provider,
  type ProviderType,
  type UpdateProvider,
} from '#protocol';
import { refreshDefaultAgent } from '#sessions';
import { OPERATOR_TENANT, type TenantTx } from '#store';
import { checkAddress } from '../http/egress.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest, type TenantRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { patchHeaders } from './headers.ts';
import { ModelListings } from './model-listings.ts';

@Controller()
export class ProvidersController extends Service {
  @Inject(ModelListings) private readonly listings!: ModelListings;

  @Serves('createProvider')
  async create(request: ApiRequest<'createProvider'>) {
    const { name, type, base_url } = request.body;
    checkCredentials(type, request.body);
    await this.checkBaseUrl(request, type, base_url ?? null);
    const created = await request.commit(async (tx) => {
      const provider = await tx.providers.create(request.body);
      if (!provider)
        throw new ApiError(
          'name_taken',
          `name: a provider named "${name}" exists. Update that one, or choose another name.`,
        );
      return recordChange(request, tx, 'provider.created', provider);
    });
    await this.listings.refresh(request.caller.tenantId, created.id);
    return created;
  }

  @Serves('listProviders')
  list(request: ApiRequest<'listProviders'>) {
    return request.read((tx) => tx.providers.list(request.query));
  }

  @Serves('getProvider')
  get(request: ApiRequest<'getProvider'>) {
    return request.find('provider', (tx, id) => tx.providers.get(id));
  }

  @Serves('updateProvider')
  async update(request: ApiRequest<'updateProvider'>) {
    const { id } = request.params;
    const before = await request.read((tx) => getOwnProvider(tx, id));
    checkCredentials(before.type, request.body);
    const { expected, ...given } = request.body;
    if (given.base_url !== undefined && given.base_url !== before.base_url)
      await this.checkBaseUrl(request, before.type, given.base_url);
    const updated = await request.commit(async (tx) => {
      tx.providers.lock(id);
      const current = await getOwnProvider(tx, id);
      checkExpected({ expected }, current);
      const patch = patchOf(current, { ...given, extra_headers: await patchHeaders(tx, current, given) });
      const provider = found(await tx.providers.update(id, patch), 'provider', id);
      return recordChange(request, tx, 'provider.updated', provider);
    });
    await this.listings.refresh(request.caller.tenantId, id);
    return updated;
  }

  @Serves('testProvider')
  async test(request: ApiRequest<'testProvider'>) {
    const { id } = request.params;
    await request.read((tx) => getOwnProvider(tx, id));
    const options = { ...request.body, signal: request.signal };
    const result = found(await this.listings.test(request.caller.tenantId, id, options), 'provider', id);
    return request.commitResult(result);
  }

  @Serves('deleteProvider')
  delete(request: ApiRequest<'deleteProvider'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const provider = await getOwnProvider(tx, id);
      await tx.providers.delete(id);
      await recordChange(request, tx, 'provider.deleted', provider);
      return { id, type: 'provider_deleted' as const };
    });
  }

  private async checkBaseUrl(request: TenantRequest, type: ProviderType, baseUrl: string | null): Promise<void> {
    const { needsUrl, url, selfHosted } = PROVIDER_TYPES[type];
    if (baseUrl === null && needsUrl)
      throw invalidRequest(`base_url: is required for the type ${type}, such as ${url}.`);
    if (baseUrl !== null || selfHosted)
      await checkAddress(this.egress, request, addressOf({ type, baseUrl }), 'base_url');
  }
}

function checkCredentials(type: ProviderType, { api_key, credentials }: UpdateProvider): void {
  if (!credentials) return;
  if (api_key) throw invalidRequest('credentials: take the place of api_key. Send only one of them.');
  const wanted = credentialsTypeOf(type);
  if (credentials.type !== wanted)
    throw invalidRequest(`credentials.type: must be "${wanted}" for a provider of the type ${type}.`);
}

/** A stored secret is never sent to a new base URL. Otherwise whoever can edit a provider could steal it. */
function patchOf(before: Provider, { base_url, ...given }: UpdateProvider): UpdateProvider {
  const patch = { ...given, ...(given.api_key && { credentials: null }), ...(given.credentials && { api_key: null }) };
  if (base_url === undefined || base_url === before.base_url) return patch;
  const held = {
    api_key: before.has_api_key,
    credentials: before.credentials_type !== null,
    extra_headers: before.extra_header_names.length > 0,
    extra_body: before.extra_body_names.length > 0,
  };
  const missing = Object.entries(held).find(([field, has]) => has && Reflect.get(patch, field) === undefined);
  if (missing) throw invalidRequest(`${missing[0]}: must be sent again when base_url changes.`);
  return { api_key: null, credentials: null, extra_headers: null, extra_body: null, ...patch, base_url };
}

async function getOwnProvider(tx: TenantTx, id: string): Promise<Provider> {
  const provider = found(await tx.providers.get(id), 'provider', id);
  if (provider.shared && tx.tenantId !== OPERATOR_TENANT) {
    throw new ApiError(
      'forbidden',
      `The provider "${provider.name}" is the operator's. Add one of that name to use your own instead.`,
    );
  }
  return provider;
}

async function recordChange(
  request: TenantRequest,
  tx: TenantTx,
  action: `provider.${string}`,
  provider: Provider,
): Promise<Provider> {
  const { id, shared: _shared, created_at: _created, updated_at: _updated, ...details } = provider;
  request.audit(tx, action, id, details);
  if (!provider.shared) await refreshDefaultAgent(tx);
  return provider;
}
