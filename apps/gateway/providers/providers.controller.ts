import { Controller } from '@nestjs/common';
import { Egress } from '#egress';
import { providerBaseUrl, testProvider } from '#models';
import { found, Refusal, type Provider, type ProviderType } from '#protocol';
import { OPERATOR_TENANT, type TenantTx } from '#store';
import { availableModels, refreshDefaultAgent } from '../agents/default-agent.ts';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

@Controller()
export class ProvidersController {
  constructor(private readonly egress: Egress) {}

  @Serves('createProvider')
  async create(call: Call<'createProvider'>) {
    const { name, type, base_url } = call.body;
    await this.checkAddress(call, type, base_url ?? null);
    return call.commit(async (tx) => {
      const provider = await tx.providers.create(call.body);
      if (!provider)
        throw new Refusal(
          'name_taken',
          `name: a provider named "${name}" exists. Update that one, or choose another name.`,
        );
      return changed(call, tx, 'provider.created', provider);
    });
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
    // An unchanged address is not written, lest it come back with the key of a change that was made meanwhile.
    const patch = { ...call.body, ...(call.body.base_url === before.base_url && { base_url: undefined }) };
    const { base_url, api_key } = patch;
    if (base_url !== undefined) {
      // Otherwise anyone who can edit a provider could have its stored key sent to a server of their own.
      if (before.has_api_key && api_key === undefined)
        throw new Refusal('invalid_request', 'api_key: must be sent again when base_url changes.');
      await this.checkAddress(call, before.type, base_url);
    }
    return call.commit(async (tx) =>
      changed(call, tx, 'provider.updated', found(await tx.providers.update(id, patch), 'provider', id)),
    );
  }

  @Serves('testProvider')
  async test(call: Call<'testProvider'>) {
    const { id } = call.params;
    const { provider, hosts } = await call.read(async (tx) => {
      await owned(tx, id);
      return {
        provider: found(
          (await tx.providers.usable()).find((usable) => usable.id === id),
          'provider',
          id,
        ),
        hosts: await privateHosts(tx),
      };
    });
    const result = await testProvider(provider, {
      apiKey: provider.apiKey(),
      fetch: this.egress.fetchFor(hosts),
      model: call.body.model,
    });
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

  @Serves('listModels')
  models(call: Call<'listModels'>) {
    return call.read(async (tx) => ({
      data: await availableModels(tx),
      next_page: null,
    }));
  }

  /** Every request is checked as it connects. This only says so early, and lets a name that does not resolve yet pass. */
  private async checkAddress(
    call: Pick<Call<'createProvider'>, 'read'>,
    type: ProviderType,
    baseUrl: string | null,
  ): Promise<void> {
    if (providerBaseUrl(type, baseUrl) === null) {
      throw new Refusal(
        'invalid_request',
        `base_url: is required for the type ${type}, such as http://localhost:11434/v1.`,
      );
    }
    if (baseUrl === null) return;
    const check = await this.egress.check(baseUrl, await call.read(privateHosts));
    if (!check.ok && check.cause === 'refused') throw new Refusal('address_refused', `base_url: ${check.reason}`);
  }
}

async function privateHosts(tx: TenantTx): Promise<string[]> {
  return (await tx.account.get()).quotas.private_hosts ?? [];
}

async function owned(tx: TenantTx, id: string): Promise<Provider> {
  const provider = found(await tx.providers.get(id), 'provider', id);
  if (provider.shared && tx.tenantId !== OPERATOR_TENANT) {
    throw new Refusal(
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
  const { name, type, base_url, has_api_key, models } = provider;
  call.audit(tx, action, provider.id, { name, type, base_url, has_api_key, models });
  if (!provider.shared) await refreshDefaultAgent(tx);
  return provider;
}
