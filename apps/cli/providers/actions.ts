import type { Client } from '#client';
import { withModels, type AvailableModel, type FactSource, type Provider } from '#protocol';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, take, unknownName } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';
import { baseUrlOf, modelFacts, readAuth, readExtras, type ProviderFlags } from './options.ts';
import { printList, printResult, stdout, styled } from '../terminal/output.ts';

export interface ProviderOptions extends JsonOption {
  shared?: true;
}

/** We wait longer than the gateway waits for a provider, and never retry, since each try costs model requests. */
export const TEST_REQUEST_OPTIONS = { timeoutMs: 180_000, retries: 0 };

export const connectAsOwner = ({ shared }: ProviderOptions): Client => connect(shared ? 'operator' : 'tenant');

export const providersOf = (client: Client): Promise<Provider[]> =>
  take(client.all.listProviders({ limit: PAGE_SIZE }));

export async function defaultModel(client: Client): Promise<string | undefined> {
  const model = (await client.listModels()).data.find((listed) => listed.default);
  return model && model.id + (model.scripted ? ' (scripted)' : '');
}

async function find(client: Client, name: string, options: ProviderOptions): Promise<Provider> {
  const providers = await providersOf(client);
  const named = providers.filter((provider) => provider.name === name || provider.id === name);
  const found = named.find(({ shared }) => shared === Boolean(options.shared));
  if (found) return found;
  if (named.length > 0) throw new UsageError(`The provider ${name} is the operator's. As the operator, add --shared.`);
  throw unknownName('provider', name, providers);
}

export async function list(options: ProviderOptions): Promise<void> {
  const client = connectAsOwner(options);
  const providers = await providersOf(client);
  const model = options.shared || options.json ? undefined : await defaultModel(client);
  printList(options, providers, 'No providers. `provider add` connects one.', {
    NAME: ({ name }) => name,
    TYPE: ({ type }) => type,
    OWNER: ({ shared }) => (shared ? 'operator' : 'tenant'),
    ADDRESS: ({ base_url }) => base_url ?? 'the usual',
    MODELS: (provider) => provider.models.map(({ id }) => id).join(', ') || 'any',
  });
  if (model) stdout.note(`The default model is ${model}.`);
}

const SOURCES: Record<FactSource, string> = {
  typed: 'as given',
  provider: 'reported',
  catalogue: 'catalogue',
  default: 'assumed',
};

export function factsOf({ context_window, max_tokens, price, sources }: AvailableModel) {
  const tokens = (count: number, source: FactSource) => `${count.toLocaleString('en-US')} (${SOURCES[source]})`;
  const cached = price?.cache_read === undefined ? '' : `, $${price.cache_read} cached`;
  return {
    window: tokens(context_window, sources.context_window),
    output: max_tokens === null ? 'unknown' : tokens(max_tokens, sources.max_tokens),
    price: price ? `$${price.input} in${cached}, $${price.output} out (${SOURCES[sources.price]})` : 'unknown',
  };
}

export async function models(id: string | undefined, options: JsonOption): Promise<void> {
  const client = connect('tenant');
  const found = id === undefined ? (await client.listModels()).data : [await client.getModel(id)];
  printResult(options, id === undefined ? found : found[0], () =>
    stdout.table(found, {
      MODEL: (model) => model.id + (model.default ? ' (default)' : ''),
      WINDOW: (model) => factsOf(model).window,
      'OUTPUT CAP': (model) => factsOf(model).output,
      'PRICE OF A MILLION TOKENS': (model) => factsOf(model).price,
    }),
  );
}

export async function test(name: string, options: ProviderOptions & { model?: string }): Promise<void> {
  const client = connectAsOwner(options);
  const { id } = await find(client, name, options);
  const result = await client.testProvider(id, { model: options.model }, TEST_REQUEST_OPTIONS);
  printResult(options, result, () =>
    stdout.line(result.ok ? styled('green', '✓ ') : styled('red', '✗ '), result.message),
  );
  if (!result.ok) process.exitCode = 1;
}

export async function update(
  name: string,
  options: ProviderOptions & ProviderFlags & { newKey?: true },
): Promise<void> {
  const facts = modelFacts(options);
  const { baseUrl, region, model, newKey, apiKey, accessKeyId, credentials, header, extraBody } = options;
  const client = connectAsOwner(options);
  const { id, type, models: listed, has_api_key, base_url } = await find(client, name, options);
  if (model === undefined && Object.keys(facts).length > 0)
    throw new UsageError(
      `Say with --model which model that is for. ${name} lists: ${listed.map((each) => each.id).join(', ') || 'none'}.`,
    );
  const any = (...given: unknown[]): boolean => given.some((value) => value !== undefined);
  const signsIn = any(newKey, apiKey, accessKeyId, credentials);
  if (!signsIn && !any(baseUrl, region, model, header, extraBody))
    throw new UsageError(
      'Say what to change: --new-key, --credentials, --base-url, --header, --extra-body or --model.',
    );
  // The gateway never sends a stored key to another address.
  const { project, ...signIn } = signsIn || (any(baseUrl, region) && has_api_key) ? await readAuth(type, options) : {};
  const provider = await client.updateProvider(id, {
    base_url: baseUrlOf(type, options, project),
    ...signIn,
    ...(await readExtras(options)),
    models: model === undefined ? undefined : withModels(listed, [{ id: model, ...facts }]),
    // While the user types a key, someone else may change the models, or the address that the key would go to.
    expected: { base_url, ...(model !== undefined && { models: listed }) },
  });
  printResult(options, provider, `Updated ${provider.name}. \`provider test ${provider.name}\` tries it.`);
}

export async function remove(name: string, options: ProviderOptions): Promise<void> {
  const client = connectAsOwner(options);
  const provider = await find(client, name, options);
  const deleted = await client.deleteProvider(provider.id);
  const model = options.shared ? undefined : await defaultModel(client);
  printResult(options, deleted, `Removed ${provider.name}.${model ? ` The default model is ${model}.` : ''}`);
}
