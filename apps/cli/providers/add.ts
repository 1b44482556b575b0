import type { Client } from '#client';
import { PROVIDER_TYPES, withModels, type Provider, type ProviderType } from '#protocol';
import { paddockCommand } from '../common/local-server.ts';
import { UsageError } from '../common/usage-error.ts';
import { baseUrlOf, modelFacts, readAuth, readExtras, type ProviderFlags } from './options.ts';
import {
  connectAsOwner,
  defaultModel,
  factsOf,
  providersOf,
  TEST_REQUEST_OPTIONS,
  type ProviderOptions,
} from './actions.ts';
import { atTerminal, prompt } from '../terminal/input.ts';
import { stderr, stdout, styled } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

const NOT_ADDED = 'The provider was not added.';

interface AddOptions extends ProviderOptions, ProviderFlags {
  name?: string;
  keep?: true;
}

export async function add(type: ProviderType, options: AddOptions): Promise<void> {
  const { name = type } = options;
  const facts = modelFacts(options);
  const { needsUrl, url } = PROVIDER_TYPES[type];
  if (needsUrl && !options.baseUrl && !options.region) {
    const region = type === 'bedrock' || type === 'vertex' ? ', or name its --region' : '';
    throw new UsageError(`Say where the server is, as in --base-url ${url}${region}.`);
  }
  const client = connectAsOwner(options);
  if ((await providersOf(client)).some((other) => other.name === name && other.shared === Boolean(options.shared))) {
    throw new UsageError(
      `A provider named ${name} exists. Give this one another with --name, or remove that one first.`,
    );
  }
  const { project, ...signIn } = await readAuth(type, options);
  const base_url = baseUrlOf(type, options, project);
  const extras = await readExtras(options);

  const stopping = new AbortController();
  const { signal } = stopping;
  for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.once(event, () => stopping.abort(new UsageError(NOT_ADDED)));
  // The provider gets its model only after the test, so that a broken one is never the default, even for a moment.
  const { id } = await client.createProvider({ name, type, base_url, ...signIn, ...extras });
  let provider: Provider;
  try {
    const model = { id: options.model ?? (await chooseModel(client, id, signal)), ...facts };
    stderr.note(`Asking ${model.id} to call a tool…`);
    const { ok, message } = await client.testProvider(id, { model }, { ...TEST_REQUEST_OPTIONS, signal });
    if (!ok && !options.keep) throw new UsageError(`${message}\n${NOT_ADDED} With --keep it is added all the same.`);
    stderr.line(ok ? styled('green', '✓ ') : styled('red', '✗ '), message);
    const { models } = await client.getProvider(id);
    provider = await client.updateProvider(id, { models: withModels(models, [model]), expected: { models } });
  } catch (error) {
    await client.deleteProvider(id).catch(() => stderr.line(`The provider ${name} is left over: remove it.`));
    throw error;
  }
  if (options.json) stdout.json(provider);
  else await announce(client, provider);
}

async function chooseModel(client: Client, id: string, signal: AbortSignal): Promise<string> {
  const {
    ok,
    message,
    available_models: models,
  } = await client.testProvider(id, {}, { ...TEST_REQUEST_OPTIONS, signal });
  if (!ok) throw new UsageError(`${message}\n${NOT_ADDED}`);
  if (models.length === 0) throw new UsageError(`The provider lists no models. Name one with --model. ${NOT_ADDED}`);
  stderr.line('The provider serves:');
  for (const [index, model] of models.entries()) {
    stderr.line(styled('dim', atTerminal() ? `${String(index + 1).padStart(4)}  ` : '  '), oneLine(model));
  }
  if (!atTerminal()) throw new UsageError(`Run this again with --model and one of these. ${NOT_ADDED}`);
  for (;;) {
    const answer = (await prompt('Which one? (its number or id) ', { signal }))?.trim();
    if (answer === undefined) throw new UsageError(NOT_ADDED);
    const model = /^\d+$/.test(answer) ? models[Number(answer) - 1] : answer;
    if (model) return model;
  }
}

async function announce(client: Client, { name, shared, models: [model] }: Provider): Promise<void> {
  const id = `${name}/${model?.id}`;
  if (shared) {
    stdout.line(`Added ${id} for every tenant. The first shared model is the default of those with none of their own.`);
    return;
  }
  const [current, known] = await Promise.all([defaultModel(client), client.getModel(id)]);
  stdout.line(`Added ${id}. `, current === id ? 'It is now the default model.' : `The default stays ${current}.`);
  const { window, output, price } = factsOf(known);
  stdout.note(`Context window: ${window}. Output cap: ${output}. Price: ${price}.`);
  if (!known.price) stdout.note('It has no price, so costs are not shown and cost limits are refused.');
  stdout.line(`Try: ${paddockCommand()} run ${current === id ? '' : `--model ${id} `}"Say hello"`);
}
