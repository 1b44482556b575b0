export {
  type CatalogOptions,
  defaultModel,
  listModels,
  type Resolution,
  type ResolvedModel,
  resolveModel,
} from './catalog.ts';
export { type ProviderConfig, providerBaseUrl } from './provider.ts';
