export {
  type CatalogOptions,
  defaultModel,
  listModels,
  type Resolution,
  type ResolvedModel,
  resolveModel,
} from './catalog.ts';
export { type ProviderConfig, providerBaseUrl } from './provider.ts';
export { connectModel, preloadProviders } from './connect.ts';
export { type Connection } from './exchange.ts';
export { adaptSchema } from './schemas.ts';
export { testProvider } from './test-provider.ts';
export { relay, sendModelError, type Relayed } from './relay/relay.ts';
export { followedBy, vetRequest, type Outgoing } from './relay/requests.ts';
