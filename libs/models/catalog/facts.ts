// A model's window, output cap and price: what a user entered, else what its provider reports, else what is known of it.
import type { ModelInfo } from '#agent';
import {
  PROVIDER_TYPES,
  roundUsd,
  type AvailableModel,
  type FactSource,
  type Price,
  type ProviderModel,
  type ProviderType,
  type ReportedModel,
  type ReportedModels,
} from '#protocol';
import type { ModelRoute } from '../providers/route.ts';
import { knownFacts } from './known-models.ts';

export interface ModelFacts extends Pick<ModelInfo, 'contextWindow' | 'maxOutputTokens' | 'price' | 'priceTiers'> {
  sources: AvailableModel['sources'];
  deprecated: boolean;
}

// Too small a window only compacts early. Too large a one makes some servers drop the start of the input silently.
const DEFAULT_WINDOWS: Partial<Record<ProviderType, number>> = {
  anthropic: 200_000,
  ollama: 4096,
  vllm: 32_768,
  llama_cpp: 32_768,
  openai_compatible: 32_768,
};
const DEFAULT_WINDOW = 128_000;
const FREE: Price = { input: 0, output: 0 };

/** Ollama adds :latest to a name without a tag. */
export function reportedOn(reported: ReportedModels, id: string): ReportedModel {
  const key = [id, `${id}:latest`, '*'].find((candidate) => Object.hasOwn(reported, candidate));
  return (key && reported[key]) || {};
}

function firstOf<T>(...[typed, provider, known]: (T | undefined)[]): [T | undefined, FactSource] {
  if (typed !== undefined) return [typed, 'typed'];
  if (provider !== undefined) return [provider, 'provider'];
  return [known, known === undefined ? 'default' : 'catalogue'];
}

export function factsOf(route: ModelRoute, typed: ProviderModel, reported: ReportedModel): ModelFacts {
  const known = knownFacts(route);
  // Ollama drops the start of an input that is longer than the window it reports, and gives no error.
  const tooLarge = route.service === 'ollama' && (typed.context_window ?? 0) > (reported.context_window ?? Infinity);
  const [window, windowSource] = firstOf(
    tooLarge ? undefined : typed.context_window,
    reported.context_window,
    known.contextWindow,
  );
  const [cap, capSource] = firstOf(typed.max_output_tokens, reported.max_output_tokens, known.maxOutputTokens);
  const [price, priceSource] = firstOf(typed.price, reported.price, known.price);
  const unpriced = PROVIDER_TYPES[route.service].selfHosted ? FREE : null;
  return {
    contextWindow: window ?? DEFAULT_WINDOWS[route.service] ?? DEFAULT_WINDOW,
    maxOutputTokens: cap ?? null,
    price: price ? withCacheRates(withCacheRates(price, reported.price), known.price) : unpriced,
    ...(priceSource === 'catalogue' && known.priceTiers && { priceTiers: known.priceTiers }),
    sources: { context_window: windowSource, max_tokens: capSource, price: priceSource },
    deprecated: known.deprecated ?? false,
  };
}

/** Fills in the cache rates that a price lacks, at the same share of its input price as they have in `model`. */
function withCacheRates(price: Price, model: Price | undefined): Price {
  if (!model?.input) return price;
  const rates = (['cache_read', 'cache_write'] as const).flatMap((name) => {
    const rate = model[name];
    return price[name] === undefined && rate !== undefined
      ? [[name, roundUsd((rate * price.input) / model.input)]]
      : [];
  });
  return { ...price, ...(Object.fromEntries(rates) as Partial<Price>) };
}
