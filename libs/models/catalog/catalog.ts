import type { ModelInfo } from '#agent';
import { shorten, type ApiFormat, type AvailableModel, type ProviderModel } from '#protocol';
import { DEMO } from './demo.ts';
import { factsOf, reportedOn, type ModelFacts } from './facts.ts';
import { FORMAT_OF, routeOf, type ProviderConfig, type ModelRoute } from '../providers/route.ts';

export interface ServedModel extends Pick<ModelFacts, 'sources' | 'deprecated'> {
  ok: true;
  info: ModelInfo;
  provider: ProviderConfig;
  route: ModelRoute;
  /** Null if no agent program can use the model. */
  format: ApiFormat | null;
}

const RESOLVED_DEMO = {
  ok: true,
  info: DEMO,
  provider: null,
  format: null,
  sources: { context_window: 'catalogue', max_tokens: 'default', price: 'catalogue' },
  deprecated: false,
} as const;

export type ResolvedModel = ServedModel | typeof RESOLVED_DEMO;

export type ModelResolution = ResolvedModel | { ok: false; message: string };

export interface CatalogOptions {
  /** Whether the tenant may use the demo. */
  demo: boolean;
}

const MAX_CHOICES_NAMED = 10;

/** Finds the model that `provider/id`, a bare id or `demo` names. Providers come oldest first. */
export function resolveModel(
  ref: string,
  providers: readonly ProviderConfig[],
  options: CatalogOptions,
): ModelResolution {
  const visible = visibleProviders(providers);
  const quoted = JSON.stringify(shorten(ref, 100));
  const unknown = (): ModelResolution => ({
    ok: false,
    message: `No provider serves ${quoted}. ${remedy(visible, options)}`,
  });
  if (ref === DEMO.id && options.demo) return RESOLVED_DEMO;

  const named = visible.find(({ name }) => ref.startsWith(`${name}/`));
  if (named) {
    const id = ref.slice(named.name.length + 1);
    const model = named.models.length === 0 && id ? { id } : named.models.find((listed) => listed.id === id);
    if (model) return servedModel(named, model);
  }

  // An id may itself begin with a provider's name, as openai/gpt-oss-20b does.
  const listing = visible.filter(({ models }) => models.some(({ id }) => id === ref));
  const mayGuess = listing.length === 0 && !named && ref !== '' && ref !== DEMO.id;
  const candidates = mayGuess ? visible.filter(({ models }) => models.length === 0) : listing;
  const [only] = candidates;
  if (!only) return unknown();
  if (candidates.length === 1) return servedModel(only, only.models.find(({ id }) => id === ref) ?? { id: ref });
  const choices = choicesOf(candidates.map(({ name }) => `${name}/${shorten(ref, 100)}`));
  return { ok: false, message: `Several providers could serve ${quoted}. Name one of ${choices}.` };
}

/** The default model comes first. */
export function listModels(providers: readonly ProviderConfig[], { demo }: CatalogOptions): AvailableModel[] {
  const real = visibleProviders(providers).flatMap((provider) =>
    provider.models
      .filter((model, index) => provider.models.findIndex(({ id }) => id === model.id) === index)
      .map((model) => servedModel(provider, model)),
  );
  return (demo ? [...real, RESOLVED_DEMO] : real).map((model, index) => describeModel(model, index === 0));
}

export function describeModel(model: ResolvedModel, isDefault: boolean): AvailableModel {
  const { info, sources, deprecated } = model;
  return {
    type: 'model',
    id: info.id,
    display_name: model.provider
      ? `${model.route.modelId} (${model.provider.name})`
      : 'demo (scripted, not a real model)',
    max_input_tokens: info.contextWindow,
    max_tokens: info.maxOutputTokens,
    created_at: new Date(0).toISOString(),
    lifecycle: deprecated ? 'deprecated' : 'active',
    deprecated_at: null,
    retires_at: null,
    line: null,
    capabilities: null,
    allowed_fallback_models: null,
    context_window: info.contextWindow,
    price: info.price,
    sources,
    scripted: info.scripted,
    default: isDefault,
  };
}

/** The first model of the tenant's own providers, else of the shared ones, else the demo. */
export function defaultModel(providers: readonly ProviderConfig[], { demo }: CatalogOptions): string | null {
  for (const { name, models } of visibleProviders(providers)) if (models[0]) return `${name}/${models[0].id}`;
  return demo ? DEMO.id : null;
}

export function servedModel(provider: ProviderConfig, model: ProviderModel): ServedModel {
  const reported = reportedOn(provider.reported, model.id);
  const route = routeOf(provider, {
    modelId: model.id,
    baseModel: model.base_model ?? reported.base_model,
    thinks: reported.thinks,
  });
  const { sources, deprecated, ...facts } = factsOf(route, model, reported);
  const origin = `${provider.id} ${route.baseURL} ${model.id}`;
  const info = { id: `${provider.name}/${model.id}`, origin, ...facts, scripted: false };
  return { ok: true, info, provider, route, format: FORMAT_OF[route.dialect], sources, deprecated };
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
