import { Controller } from '@nestjs/common';
import { Egress } from '#egress';
import { addressOf } from '#models';
import {
  credentialsTypeOf,
  found,
  PROVIDER_TYPES,
  ApiError,
  type Provider,
  type ProviderType,
  type UpdateProvider,
} from '#protocol';
import { OPERATOR_TENANT, type TenantTx } from '#store';
import { refreshDefaultAgent } from '../agents/default-agent.ts';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { patchHeaders } from './headers.ts';
import { Listings } from './listings.ts';

@Controller()
export class ProvidersController {
  constructor(
    private readonly egress: Egress,
    private readonly listings: Listings,
  ) {}

  @Serves('createProvider')
  async create(call: Call<'createProvider'>) {
    const { name, type, base_url } = call.body;
    checkCredentials(type, call.body);
    await this.checkAddress(call, type, base_url ?? null);
    const created = await call.commit(async (tx) => {
      const provider = await tx.providers.create(call.body);
      if (!provider)
        throw new ApiError(
          'name_taken',
          `name: a provider named "${name}" exists. Update that one, or choose another name.`,
        );
      return changed(call, tx, 'provider.created', provider);
    });
    await this.listings.refresh(call.caller.tenantId, created.id);
    return created;
  }

  @Serves('listProviders')
  list(call: Call<'listProviders'>) {
    return call.read((tx) => tx.providers.list(call.query));
  }

  @Serves('getProvider')
  async get(call: Call<'getProvider'>) {
    return found(await call.read((tx) => tx.providers.get(call.params.id)), 'provider', call.params.id);
  }

  @Serves('updateProvider')
  async update(call: Call<'updateProvider'>) {
    const { id } = call.params;
    const before = await call.read((tx) => owned(tx, id));
    checkCredentials(before.type, call.body);
    const { expected, ...given } = call.body;
    if (given.base_url !== undefined && given.base_url !== before.base_url)
      await this.checkAddress(call, before.type, given.base_url);
    const updated = await call.commit(async (tx) => {
      tx.providers.lock(id);
      const current = await owned(tx, id);
      checkExpected({ expected }, current);
      const patch = patchOf(current, { ...given, extra_headers: await patchHeaders(tx, current, given) });
      const provider = found(await tx.providers.update(id, patch), 'provider', id);
      return changed(call, tx, 'provider.updated', provider);
    });
    await this.listings.refresh(call.caller.tenantId, id);
    return updated;
  }

  @Serves('testProvider')
  async test(call: Call<'testProvider'>) {
    const { id } = call.params;
    await call.read((tx) => owned(tx, id));
    const result = found(
      await this.listings.test(call.caller.tenantId, id, { ...call.body, signal: call.signal }),
      'provider',
      id,
    );
    return call.commit(() => Promise.resolve(result));
  }

  @Serves('deleteProvider')
  delete(call: Call<'deleteProvider'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const provider = await owned(tx, id);
      await tx.providers.delete(id);
      await changed(call, tx, 'provider.deleted', provider);
      return { id, type: 'provider_deleted' as const };
    });
  }

  /** Every request is checked as it connects. This only says so early, and lets a name that does not resolve yet pass. */
  private async checkAddress(
    call: Pick<Call<'createProvider'>, 'read' | 'caller'>,
    type: ProviderType,
    baseUrl: string | null,
  ): Promise<void> {
    const { needsUrl, url, selfHosted } = PROVIDER_TYPES[type];
    if (baseUrl === null && needsUrl)
      throw new ApiError('invalid_request', `base_url: is required for the type ${type}, such as ${url}.`);
    if (baseUrl === null && !selfHosted) return;
    const { quotas } = await call.read((tx) => tx.account.get());
    const check = await this.egress.check(
      addressOf({ type, baseUrl }),
      quotas.private_hosts ?? [],
      call.caller.tenantId,
    );
    if (!check.ok && check.cause === 'refused') throw new ApiError('address_refused', `base_url: ${check.reason}`);
  }
}

function checkCredentials(type: ProviderType, { api_key, credentials }: UpdateProvider): void {
  if (!credentials) return;
  if (api_key) throw new ApiError('invalid_request', 'credentials: take the place of api_key. Send only one of them.');
  const wanted = credentialsTypeOf(type);
  if (credentials.type !== wanted)
    throw new ApiError('invalid_request', `credentials.type: must be "${wanted}" for a provider of the type ${type}.`);
}

/** No stored secret goes to a new address. Otherwise anyone who can edit a provider could have it sent to their own server. */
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
  if (missing) throw new ApiError('invalid_request', `${missing[0]}: must be sent again when base_url changes.`);
  return { api_key: null, credentials: null, extra_headers: null, extra_body: null, ...patch, base_url };
}

async function owned(tx: TenantTx, id: string): Promise<Provider> {
  const provider = found(await tx.providers.get(id), 'provider', id);
  if (provider.shared && tx.tenantId !== OPERATOR_TENANT) {
    throw new ApiError(
      'forbidden',
      `The provider "${provider.name}" is the operator's. Add one of that name to use your own instead.`,
    );
  }
  return provider;
}

async function changed(
  call: Pick<Call<'createProvider'>, 'audit'>,
  tx: TenantTx,
  action: `provider.${string}`,
  provider: Provider,
): Promise<Provider> {
  const { id, shared: _shared, created_at: _created, updated_at: _updated, ...details } = provider;
  call.audit(tx, action, id, details);
  if (!provider.shared) await refreshDefaultAgent(tx);
  return provider;
}
