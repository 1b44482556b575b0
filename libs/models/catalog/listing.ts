// Asks a provider which models it serves, and what it knows of them.
import { readStart } from '#egress';
import {
  at,
  listAt,
  parseJson,
  Price,
  ProviderModel,
  storableText,
  type ReportedModel,
  type ReportedModels,
} from '#protocol';
import { ProviderClient, type ProviderAccess } from '../http/client.ts';
import { explain, ProviderError, toProviderError, httpError } from '../providers/errors.ts';
import { routeOf, type ProviderConfig, type ModelRoute } from '../providers/route.ts';
import { reportedOn } from './facts.ts';

const MAX_LISTING_BYTES = 8 * 2 ** 20;
const MAX_MODELS = 1000;
const MAX_ID_CHARS = 256;
const MAX_OLLAMA_MODELS = 20;
const NO_SUCH_ROUTE = new Set([404, 405, 501]);

export type ModelListing =
  /** `ids` is null if the provider has no listing. */
  { ok: true; ids: string[] | null; reported: ReportedModels } | { ok: false; message: string };

/** Resolves to undefined where the server has no such route. */
type FetchJson = (url: string, body?: object) => Promise<unknown>;

/**
 * `reported` covers the provider's own list of models, or all that it serves if it lists none.
 * @param more Another model to cover, such as one that is being tested.
 */
export async function readListing(
  provider: ProviderConfig,
  access: ProviderAccess,
  { signal, more }: { signal: AbortSignal; more?: string },
): Promise<ModelListing> {
  const route = routeOf(provider, { modelId: '' });
  const client = new ProviderClient(route, access);
  const ask: FetchJson = async (url, body) => {
    const headers = {
      ...(route.dialect === 'anthropic' && { 'anthropic-version': '2023-06-01' }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const method = body ? 'POST' : 'GET';
    const response = await client.fetch(url, { method, headers, body: JSON.stringify(body), signal });
    const text = (await readStart(response.body, MAX_LISTING_BYTES)).bytes.toString();
    if (NO_SUCH_ROUTE.has(response.status)) return undefined;
    if (!response.ok) throw httpError(response.status, response.headers, text);
    const parsed = parseJson(text);
    if (parsed === undefined)
      throw new ProviderError('misconfigured', 'its list of models is no JSON, or is too large');
    return parsed;
  };

  try {
    const entries = await entriesOf(route, ask);
    const all = new Map(entries?.map(({ id, entry }) => [id, factsIn(entry)]));
    const wanted = [...new Set([...provider.models.map(({ id }) => id), ...(more ? [more] : [])])];
    const owners = new Set(entries?.map(({ entry }) => at(entry, 'owned_by')));
    const root = route.baseURL.replace(/\/v1$/, '');
    if (route.service === 'llama_cpp' || owners.has('llamacpp')) await addLlamaCpp(all, root, ask);
    if (route.service === 'ollama' || owners.has('library')) await addOllama(all, wanted, provider, root, ask);

    const isWanted = (id: string): boolean =>
      provider.models.length === 0 || id === '*' || wanted.some((name) => id === name || id === `${name}:latest`);
    const reported = [...all].filter(([id, facts]) => isWanted(id) && Object.keys(facts).length > 0);
    return { ok: true, ids: entries?.map(({ id }) => id) ?? null, reported: Object.fromEntries(reported) };
  } catch (error) {
    return { ok: false, message: explain(toProviderError(error), provider.name, client.secrets) };
  }
}

function listingUrl({ service, baseURL }: ModelRoute): string | null {
  switch (service) {
    case 'bedrock':
    case 'vertex':
      // Their listings are on other hosts, need other permissions, and give no limits.
      return null;
    case 'azure':
      // Its /models lists what could be deployed. Only this older route lists what has been.
      return `${baseURL.replace(/\/(openai|anthropic)(\/.*)?$/, '')}/openai/deployments?api-version=2022-12-01`;
    case 'anthropic':
      return `${baseURL}/models?limit=${MAX_MODELS}`;
    case 'google':
      return `${baseURL}/models?pageSize=${MAX_MODELS}`;
    default:
      return `${baseURL}/models`;
  }
}

async function entriesOf(route: ModelRoute, ask: FetchJson): Promise<{ id: string; entry: unknown }[] | null> {
  const url = listingUrl(route);
  const body = url && (await ask(url));
  const entries: unknown = at(body, 'data') ?? at(body, 'models') ?? body;
  if (!Array.isArray(entries)) return null;
  return entries.slice(0, MAX_MODELS).flatMap((entry: unknown) => {
    const id = at(entry, 'id') ?? at(entry, 'name');
    if (typeof id !== 'string' || id.length > MAX_ID_CHARS) return [];
    return { id: storableText(route.service === 'google' ? id.replace(/^models\//, '') : id), entry };
  });
}

/** Each provider has its own field names. If one reports several limits, the one that it enforces is listed first. */
const WINDOW_FIELDS = [
  'max_input_tokens',
  'inputTokenLimit',
  'max_model_len',
  'meta.n_ctx',
  'top_provider.context_length',
  'context_length',
  'context_window',
  'max_context_length',
];
const OUTPUT_FIELDS = [
  'outputTokenLimit',
  'top_provider.max_completion_tokens',
  'max_completion_tokens',
  'max_output_tokens',
];

const { base_model: BaseModel, context_window: Window, max_output_tokens: Output } = ProviderModel.shape;

/** A figure that the API would refuse from a user is left out, like one that is missing. */
function factsIn(entry: unknown): ReportedModel {
  const firstValid = (fields: string[], schema: typeof Window): number | undefined =>
    fields.map((field) => schema.safeParse(at(entry, ...field.split('.'))).data).find(Boolean);
  // Only in Anthropic's listing is max_tokens sure to mean the output. Elsewhere it may be the whole window.
  const outputFields = at(entry, 'type') === 'model' ? ['max_tokens', ...OUTPUT_FIELDS] : OUTPUT_FIELDS;
  return defined({
    base_model: at(entry, 'object') === 'deployment' ? BaseModel.safeParse(at(entry, 'model')).data : undefined,
    context_window: firstValid(WINDOW_FIELDS, Window),
    max_output_tokens: firstValid(outputFields, Output),
    price: priceIn(at(entry, 'pricing')),
  });
}

/** Reads OpenRouter's prices, which are strings in dollars per token. */
function priceIn(pricing: unknown): Price | undefined {
  const fields = ['prompt', 'completion', 'input_cache_read', 'input_cache_write'];
  const [input, output, cache_read, cache_write] = fields.map((field) => {
    const rate = at(pricing, field);
    return typeof rate === 'string' && rate !== '' ? Math.round(Number(rate) * 1e15) / 1e9 : undefined;
  });
  return Price.safeParse(defined({ input, output, cache_read, cache_write })).data;
}

const defined = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** With one model, the server answers to any name. Older versions give the window only in /props. */
async function addLlamaCpp(all: Map<string, ReportedModel>, root: string, ask: FetchJson): Promise<void> {
  if (all.size > 1) return;
  const [listed] = all.values();
  const context_window =
    listed?.context_window ??
    Window.safeParse(at(await ask(`${root}/props`), 'default_generation_settings', 'n_ctx')).data;
  all.clear();
  all.set('*', defined({ context_window }));
}

/**
 * Ollama silently drops the start of an input that overflows. Its window is a setting of the server, not the model's own, and
 * shows only while the model is loaded. So a model whose window is not known yet is loaded.
 */
async function addOllama(
  all: Map<string, ReportedModel>,
  wanted: string[],
  { reported }: ProviderConfig,
  root: string,
  ask: FetchJson,
): Promise<void> {
  const add = (id: string, facts: ReportedModel) => all.set(id, { ...all.get(id), ...defined(facts) });
  const loadedModels = async (): Promise<unknown[]> => listAt(await ask(`${root}/api/ps`), 'models');
  const windowOf = (loaded: unknown): number | undefined => Window.safeParse(at(loaded, 'context_length')).data;
  const loaded = await loadedModels();
  for (const id of all.keys()) {
    const running = loaded.find((model) => at(model, 'name') === id);
    add(id, { context_window: windowOf(running) ?? reportedOn(reported, id).context_window });
  }
  for (const name of wanted.slice(0, MAX_OLLAMA_MODELS)) {
    const id = all.has(name) ? name : `${name}:latest`;
    if (!all.has(id)) continue;
    const shown = await ask(`${root}/api/show`, { model: id });
    const capabilities = listAt(shown, 'capabilities');
    if (capabilities.length > 0) add(id, { thinks: capabilities.includes('thinking') });
    if (!shown || all.get(id)?.context_window) continue;
    await ask(`${root}/api/generate`, { model: id });
    // Two names for the same weights share one process, which is listed under the name that started it.
    const weightsOf = (model: unknown): string =>
      JSON.stringify(['family', 'parameter_size', 'quantization_level'].map((field) => at(model, 'details', field)));
    const now = await loadedModels();
    const running =
      now.find((model) => at(model, 'name') === id) ?? now.find((model) => weightsOf(model) === weightsOf(shown));
    add(id, { context_window: windowOf(running) });
  }
}
