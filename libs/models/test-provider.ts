import { at, parseJson, storableText, type ProviderTest, type ProviderType } from '#protocol';
import { resolved } from './catalog.ts';
import { connectModel, requireBaseUrl } from './connect.ts';
import { type Connection, readStart } from './exchange.ts';
import { explain, Failure, failureOf, httpFailure } from './failure.ts';
import type { ProviderConfig } from './provider.ts';

const LISTING_MS = 15_000;
// A local server may first have to load the model.
const REQUEST_MS = 60_000;
const MAX_LISTING_BYTES = 8 * 2 ** 20;
const MAX_MODELS = 1000;
const MAX_ID_CHARS = 256;
const NO_SUCH_ROUTE = new Set([404, 405, 501]);

type Access = Pick<Connection, 'apiKey' | 'fetch'>;

const bearer = (key: string) => ({ authorization: `Bearer ${key}` });
const LISTINGS: Record<ProviderType, { path: string; signIn: (key: string) => Record<string, string> }> = {
  anthropic: { path: `/models?limit=${MAX_MODELS}`, signIn: (key) => ({ 'x-api-key': key }) },
  openai: { path: '/models', signIn: bearer },
  google: { path: `/models?pageSize=${MAX_MODELS}`, signIn: (key) => ({ 'x-goog-api-key': key }) },
  openai_compatible: { path: '/models', signIn: bearer },
};

/** Lists the provider's models, and sends one short request to `model`, else to its first configured one. */
export async function testProvider(
  provider: ProviderConfig,
  { model = provider.models[0]?.id, ...access }: Access & { model?: string },
): Promise<ProviderTest> {
  const listing = await listedModels(provider, access).catch(failureOf);
  const available_models = Array.isArray(listing) ? listing : [];
  const verdict = (ok: boolean, message: string) => ({ ok, message, model: model ?? null, available_models });

  // Some keys may use a model but not list any, so the request decides whenever there is one to make.
  if (model === undefined) {
    if (listing instanceof Failure) return verdict(false, explain(listing, provider.name, access.apiKey));
    const found = listing
      ? `lists ${listing.length} model${listing.length === 1 ? '' : 's'}`
      : 'answers, but has no list of models, so neither the key nor the path was checked';
    return verdict(true, `The provider ${provider.name} ${found}. Name a model to send it a request.`);
  }

  const target = resolved(provider, provider.models.find(({ id }) => id === model) ?? { id: model });
  const attempt = await connectModel(target, { ...access, firstByteMs: REQUEST_MS, idleMs: REQUEST_MS }).request(
    {
      system: '',
      messages: [{ role: 'user', parts: [{ type: 'text', text: 'Reply with the word OK.' }] }],
      tools: [],
      maxOutputTokens: 16,
      cacheKey: 'provider-test',
    },
    { signal: AbortSignal.timeout(REQUEST_MS), onDelta() {} },
  );
  if (attempt.kind === 'replied') return verdict(true, `${target.info.id} answered.`);
  if (attempt.kind === 'failed') return verdict(false, attempt.message);
  return verdict(false, `${target.info.id} did not answer within ${REQUEST_MS / 1000} s. Check that the server is up.`);
}

/** Null if the server has no listing. */
async function listedModels(provider: ProviderConfig, { apiKey, fetch }: Access): Promise<string[] | null> {
  const { path, signIn } = LISTINGS[provider.type];
  const headers = {
    ...(provider.type === 'anthropic' && { 'anthropic-version': '2023-06-01' }),
    ...(apiKey && signIn(apiKey)),
  };
  const response = await fetch(requireBaseUrl(provider) + path, { headers, signal: AbortSignal.timeout(LISTING_MS) });
  const text = await readStart(response, MAX_LISTING_BYTES);
  if (NO_SUCH_ROUTE.has(response.status)) return null;
  if (!response.ok) throw httpFailure(response.status, response.headers, text);

  const body = parseJson(text);
  const entries: unknown = at(body, 'data') ?? at(body, 'models') ?? body;
  if (body === undefined) throw new Failure('misconfigured', 'its list of models is no JSON, or is too large');
  if (!Array.isArray(entries)) return null;
  return entries
    .map((entry) => at(entry, 'id') ?? at(entry, 'name'))
    .flatMap((id) => (typeof id === 'string' && id.length <= MAX_ID_CHARS ? storableText(id) : []))
    .map((id) => (provider.type === 'google' ? id.replace(/^models\//, '') : id))
    .slice(0, MAX_MODELS);
}
