import type { ModelInfo } from '#agent';
import { type AvailableModel, type ProviderModel, type ProviderType, shorten } from '#protocol';
import { DEMO } from './demo.ts';
import { type ProviderConfig, providerBaseUrl } from './provider.ts';

export interface ResolvedModel {
  ok: true;
  info: ModelInfo;
  /** Null for the demo. */
  provider: ProviderConfig | null;
  /** The provider's own name for the model. */
  modelId: string;
}

export type Resolution = ResolvedModel | { ok: false; message: string };

export interface CatalogOptions {
  /** Whether the tenant may use the demo. */
  demo: boolean;
}

// Too small a window only compacts early. Too large a one makes some servers drop the start of the input in silence.
const DEFAULT_CONTEXT_WINDOWS: Record<ProviderType, number> = {
  anthropic: 200_000,
  openai: 128_000,
  google: 128_000,
  openai_compatible: 32_768,
};

const MAX_CHOICES_NAMED = 10;

/** Finds the model that `provider/id`, a bare id or `demo` names. Providers come oldest first. */
export function resolveModel(ref: string, providers: readonly ProviderConfig[], options: CatalogOptions): Resolution {
  const visible = visibleProviders(providers);
  const quoted = JSON.stringify(shorten(ref, 100));
  const unknown = (): Resolution => ({
    ok: false,
    message: `No provider serves ${quoted}. ${remedy(visible, options)}`,
  });
  if (ref === DEMO.id && options.demo) return { ok: true, info: DEMO, provider: null, modelId: DEMO.id };

  const named = visible.find(({ name }) => ref.startsWith(`${name}/`));
  if (named) {
    const id = ref.slice(named.name.length + 1);
    const model = named.models.length === 0 && id ? { id } : named.models.find((listed) => listed.id === id);
    if (model) return resolved(named, model);
  }

  // An id may itself begin with a provider's name, as openai/gpt-oss-20b does.
  const listing = visible.filter(({ models }) => models.some(({ id }) => id === ref));
  const mayGuess = listing.length === 0 && !named && ref !== '' && ref !== DEMO.id;
  const candidates = mayGuess ? visible.filter(({ models }) => models.length === 0) : listing;
  const [only] = candidates;
  if (!only) return unknown();
  if (candidates.length === 1) return resolved(only, only.models.find(({ id }) => id === ref) ?? { id: ref });
  const choices = choicesOf(candidates.map(({ name }) => `${name}/${shorten(ref, 100)}`));
  return { ok: false, message: `Several providers could serve ${quoted}. Name one of ${choices}.` };
}

/** The default comes first. */
export function listModels(providers: readonly ProviderConfig[], { demo }: CatalogOptions): AvailableModel[] {
  const real = visibleProviders(providers).flatMap((provider) =>
    provider.models
      .filter((model, index) => provider.models.findIndex(({ id }) => id === model.id) === index)
      .map((model) => ({ info: infoOf(provider, model), name: `${model.id} (${provider.name})` })),
  );
  const all = demo ? [...real, { info: DEMO, name: 'demo (scripted, not a real model)' }] : real;
  return all.map(({ info, name }, index) => ({
    id: info.id,
    display_name: name,
    context_window: info.contextWindow,
    price: info.price,
    scripted: info.scripted,
    default: index === 0,
  }));
}

/** The first model of the tenant's own providers, else of the shared ones, else the demo. */
export function defaultModel(providers: readonly ProviderConfig[], { demo }: CatalogOptions): string | null {
  for (const { name, models } of visibleProviders(providers)) if (models[0]) return `${name}/${models[0].id}`;
  return demo ? DEMO.id : null;
}

export function resolved(provider: ProviderConfig, model: ProviderModel): ResolvedModel {
  return { ok: true, info: infoOf(provider, model), provider, modelId: model.id };
}

function infoOf(provider: ProviderConfig, model: ProviderModel): ModelInfo {
  return {
    id: `${provider.name}/${model.id}`,
    origin: `${provider.id} ${providerBaseUrl(provider.type, provider.baseUrl)} ${model.id}`,
    contextWindow: model.context_window ?? DEFAULT_CONTEXT_WINDOWS[provider.type],
    maxOutputTokens: model.max_output_tokens ?? null,
    price: model.price ?? null,
    scripted: false,
  };
}

function visibleProviders(providers: readonly ProviderConfig[]): ProviderConfig[] {
  const own = providers.filter(({ shared }) => !shared);
  return [...own, ...providers.filter(({ shared, name }) => shared && !own.some((mine) => mine.name === name))];
}

function remedy(visible: readonly ProviderConfig[], { demo }: CatalogOptions): string {
  const names = visible.flatMap(({ name, models }) =>
    models.length === 0 ? [`${name}/<model id>`] : models.map(({ id }) => `${name}/${id}`),
  );
  if (demo) names.push(`${DEMO.id} (scripted)`);
  if (names.length === 0) return 'Connect one with `paddock provider add` or POST /v1/providers.';
  return `Name one of ${choicesOf(names)}; or list it in a provider's models; or run \`paddock provider add\`.`;
}

function choicesOf(names: readonly string[]): string {
  const more = names.length - MAX_CHOICES_NAMED;
  return names.slice(0, MAX_CHOICES_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
