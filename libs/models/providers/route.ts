// Where a request for a model goes, and in which dialect.
import { PROVIDER_TYPES, type ApiFormat, type ProviderModel, type ProviderType, type ReportedModels } from '#protocol';

export interface ProviderConfig {
  id: string;
  name: string;
  type: ProviderType;
  baseUrl: string | null;
  models: ProviderModel[];
  reported: ReportedModels;
  shared: boolean;
}

type ProviderAddress = Pick<ProviderConfig, 'type' | 'baseUrl'>;

export interface ModelRoute {
  /** The provider's type, or a more exact type that its address implies. */
  service: ProviderType;
  dialect: DialectName;
  /** The URL to which the dialect appends its path. It has no trailing slash. */
  baseURL: string;
  /** Azure's older routes need this in the query. */
  apiVersion: string | null;
  /** The provider's own name for the model. */
  modelId: string;
  /** The model behind that name. It decides which model family's rules apply. */
  baseModel: string;
  /** False if the provider says that the model cannot think. */
  thinks: boolean;
}

/** The format that an agent program must speak to use a dialect. Null where a request needs more than a key and a URL. */
export const FORMAT_OF = {
  anthropic: 'anthropic',
  openai: 'openai',
  google: 'google',
  compatible: 'openai_compatible',
  deepseek: 'openai_compatible',
  mistral: 'openai_compatible',
  azure: 'openai',
  vertexGemini: 'google',
  vertexClaude: null,
  bedrockClaude: null,
  bedrockConverse: null,
} as const satisfies Record<string, ApiFormat | null>;

export type DialectName = keyof typeof FORMAT_OF;

const AZURE_HOST = /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/;
const AZURE_DEPLOYMENT = /^.*\/openai\/deployments\/[^/]+/;
const AZURE_API_VERSION = '2024-10-21';
const VERTEX_LOCATION = /^(.*?)(\/v1(?:beta1)?)?(\/projects\/[^/]+\/locations\/[^/]+)/;
const KNOWN_HOSTS: ProviderType[] = ['openrouter', 'deepseek', 'mistral'];

export const isClaude = (model: string): boolean => /claude/i.test(model);
export const isMistral = ({ service, baseModel }: ModelRoute): boolean =>
  service === 'mistral' || /(mis|mix|minis|codes|devs|magis|pix)tral/i.test(baseModel);

/** A provider's base URL. If its type has no default URL, the API has already required one. */
export function addressOf({ type, baseUrl }: ProviderAddress): URL {
  const { url, needsUrl } = PROVIDER_TYPES[type];
  if (!baseUrl && needsUrl) throw new Error(`A provider of the type ${type} needs a base_url`);
  return new URL(baseUrl || url);
}

function serviceOf(type: ProviderType, { hostname, pathname }: URL): ProviderType {
  const generic = type === 'openai' || type === 'openai_compatible';
  if (generic && (AZURE_DEPLOYMENT.test(pathname) || (AZURE_HOST.test(hostname) && !/\/v1\b/.test(pathname))))
    return 'azure';
  if (
    (type === 'google' || type === 'anthropic') &&
    (VERTEX_LOCATION.test(pathname) || hostname.endsWith('aiplatform.googleapis.com'))
  )
    return 'vertex';
  const known = KNOWN_HOSTS.find((other) => new URL(PROVIDER_TYPES[other].url).hostname === hostname);
  return (type === 'openai_compatible' && known) || type;
}

/** Accepts a base URL with or without its version, and also one that ends in a request's path. */
export function routeOf(
  provider: ProviderAddress,
  { modelId, baseModel = modelId, thinks = true }: Pick<ModelRoute, 'modelId'> & Partial<ModelRoute>,
): ModelRoute {
  const address = addressOf(provider);
  const service = serviceOf(provider.type, address);
  const given = address.pathname.replace(/\/+$/, '').replace(/\/(chat\/completions|responses|messages)$/, '');
  const apiVersion = address.searchParams.get('api-version');
  const [dialect, path] = dialectAndPath(service, given, { baseModel, apiVersion, host: address.hostname });
  return {
    service,
    dialect,
    baseURL: address.origin + path,
    apiVersion: service === 'azure' ? azureVersion(path, apiVersion) : apiVersion,
    modelId,
    baseModel,
    thinks,
  };
}

type DialectAndPath = [dialect: DialectName, path: string];

function dialectAndPath(
  service: ProviderType,
  path: string,
  { baseModel, apiVersion, host }: { baseModel: string; apiVersion: string | null; host: string },
): DialectAndPath {
  // A version in the middle counts, as in /v1beta/openai.
  const versioned = /\/v\d+((alpha|beta)\d*)?(\/|$)/.test(path) ? path : `${path}/v1`;
  switch (service) {
    case 'anthropic':
      // Anthropic's version is always last, also behind a gateway.
      return ['anthropic', /\/v\d+$/.test(path) ? path : `${path}/v1`];
    case 'google':
      // Gemini's v1 lacks parts of tool calling and thinking.
      return ['google', /\/v\d+(alpha|beta)/.test(path) ? path : `${path.replace(/\/v1$/, '')}/v1beta`];
    case 'bedrock':
      return [isClaude(baseModel) ? 'bedrockClaude' : 'bedrockConverse', path.replace(/\/model\/.*/, '')];
    case 'vertex':
      return onVertex(path, baseModel);
    case 'azure':
      return onAzure(path, baseModel, apiVersion);
    case 'openrouter':
      return ['compatible', host === 'openrouter.ai' ? '/api/v1' : versioned];
    case 'ollama':
      return ['compatible', versioned.replace(/\/api\/v1$/, '/v1')];
    case 'openai':
    case 'deepseek':
    case 'mistral':
      return [service, versioned];
    default:
      return ['compatible', versioned];
  }
}

/** An address without a project is one for Vertex's express mode, which takes an API key. */
function onVertex(path: string, model: string): DialectAndPath {
  const [, prefix, version = '/v1', location] = VERTEX_LOCATION.exec(path) ?? [];
  const base = location ? prefix + version + location : `${path.replace(/\/(v1(beta1)?|publishers)\b.*/, '')}/v1`;
  if (isClaude(model)) return ['vertexClaude', `${base}/publishers/anthropic/models`];
  // Other publishers' models are named publisher/model, and served in Chat Completions.
  if (model.includes('/')) return ['compatible', `${base}/endpoints/openapi`];
  return ['vertexGemini', `${base}/publishers/google`];
}

function onAzure(path: string, model: string, apiVersion: string | null): DialectAndPath {
  const [deployment] = AZURE_DEPLOYMENT.exec(path) ?? [];
  if (deployment) return ['compatible', deployment];
  const root = path.replace(/\/(openai|anthropic|models)(\/.*)?$/, '');
  if (isClaude(model) || path.startsWith(`${root}/anthropic`)) return ['anthropic', `${root}/anthropic/v1`];
  // Foundry serves other makers' models in Chat Completions, and not all of them in Responses.
  if (/deepseek|llama|istral|grok|kimi|phi-|qwen|cohere|gpt-oss/i.test(model))
    return ['compatible', `${root}/openai/v1`];
  const dated = path === `${root}/openai` && /^\d{4}-/.test(apiVersion ?? '');
  return ['azure', dated ? path : `${root}/openai/v1`];
}

/** The v1 routes refuse a dated version, and a deployment's route needs one. */
function azureVersion(path: string, given: string | null): string | null {
  if (path.endsWith('/v1')) return given === 'preview' ? given : null;
  return given ?? AZURE_API_VERSION;
}

/** The provider whose rules a tool's schema must meet. That is the model's maker, even if another provider serves it. */
export function schemaRulesOf({ service, dialect, baseModel }: ModelRoute): ProviderType {
  if (FORMAT_OF[dialect] === 'anthropic' || isClaude(baseModel)) return 'anthropic';
  return FORMAT_OF[dialect] === 'google' || baseModel.includes('gemini-') ? 'google' : service;
}
