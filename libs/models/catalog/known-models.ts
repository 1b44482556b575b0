// What the installed packages know about a model: prices and windows from @pydantic/genai-prices, and output caps from
// the list that the build generates.
import { calcPrice, findProvider, type ModelPrice, type PriceCalculation } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import type { ModelInfo } from '#agent';
import { PROVIDER_TYPES, type Price, type ProviderType } from '#protocol';
import { LIMITS } from '../generated/limits.ts';
import type { ModelRoute } from '../providers/route.ts';

export interface KnownFacts extends Partial<Pick<ModelInfo, 'contextWindow' | 'priceTiers'>> {
  maxOutputTokens?: number;
  price?: Price;
  deprecated?: boolean;
}

const SELLERS: Partial<Record<ProviderType, string>> = {
  anthropic: 'anthropic',
  openai: 'openai',
  google: 'google',
  bedrock: 'aws',
  vertex: 'google',
  azure: 'azure',
  openrouter: 'openrouter',
  deepseek: 'deepseek',
  mistral: 'mistral',
};

/** A closed model is the same wherever it is served. An open model's price and window depend on who runs it. */
const CLOSED_MODELS: [RegExp, seller: string][] = [
  [/^claude-/, 'anthropic'],
  [/^(gpt-\d|o\d)/, 'openai'],
  [/^gemini-/, 'google'],
];

// Entries expire because some prices change with the time of day.
const cache = new LRUCache<string, KnownFacts>({ max: 5000, ttl: 60_000 });

export function knownFacts({ service, baseURL, baseModel }: ModelRoute): KnownFacts {
  if (PROVIDER_TYPES[service].selfHosted) return {};
  const key = `${service} ${baseURL} ${baseModel}`;
  const facts = cache.get(key) ?? lookUp(service, baseURL, baseModel);
  cache.set(key, facts);
  return facts;
}

/** The maker's own name for a model that OpenRouter, Bedrock or Vertex sells. */
function plainName(model: string): string {
  const name = model
    .toLowerCase()
    .replace(/^.*\//, '')
    .replace(/^([a-z-]+\.)?(anthropic|openai)\./, '')
    .replace(/(-v\d+(:\d+)?|@.*)$/, '');
  return name.startsWith('claude-') ? name.replace('.', '-') : name;
}

function lookUp(service: ProviderType, baseURL: string, model: string): KnownFacts {
  const name = plainName(model);
  const maker = CLOSED_MODELS.find(([pattern]) => pattern.test(name))?.[1];
  const seller = findProvider({ providerApiUrl: baseURL })?.id ?? SELLERS[service];
  const entry = (seller && priced(model, seller)) || (maker && priced(name, maker)) || null;
  const servedAsMade = maker !== undefined || (entry !== null && entry.provider.id === service);
  const limits = servedAsMade ? (LIMITS.get(name) ?? LIMITS.get(plainName(entry?.model.id ?? ''))) : undefined;
  return {
    contextWindow: entry?.model.context_window ?? limits?.window,
    maxOutputTokens: limits?.output,
    deprecated: entry?.model.deprecated,
    ...(entry && pricesOf(entry.model_price)),
  };
}

const priced = (model: string, providerId: string): PriceCalculation | null => calcPrice({}, model, { providerId });

function pricesOf(prices: ModelPrice): Pick<KnownFacts, 'price' | 'priceTiers'> {
  const rates = ['input', 'output', 'cache_read', 'cache_write'].map((name) => [name, prices[`${name}_mtok`]] as const);
  if (prices['input_mtok'] === undefined || prices['output_mtok'] === undefined) return {};
  const priceAbove = (tokens: number) =>
    Object.fromEntries(
      rates.flatMap(([name, rate]) => {
        if (rate === undefined) return [];
        if (typeof rate === 'number') return [[name, rate]];
        return [[name, rate.tiers.findLast(({ start }) => tokens >= start)?.price ?? rate.base]];
      }),
    ) as Price;
  const starts = rates.flatMap(([, rate]) => (typeof rate === 'object' ? rate.tiers.map(({ start }) => start) : []));
  const priceTiers = [...new Set(starts)].sort((a, b) => a - b).map((above) => ({ above, price: priceAbove(above) }));
  return { price: priceAbove(0), ...(priceTiers.length > 0 && { priceTiers }) };
}
