export {
  type CatalogOptions,
  defaultModel,
  describeModel,
  listModels,
  type Resolution,
  type ResolvedModel,
  resolveModel,
  type ServedModel,
} from './catalog.ts';
export { readListing } from './facts/listing.ts';
export type { ProviderConfig } from './provider.ts';
export { addressOf, schemaRulesOf } from './route.ts';
export { connectModel, preloadProviders } from './connect.ts';
export { type Connection } from './exchange.ts';
export { adaptSchema } from './schemas.ts';
export { testProvider } from './test-provider.ts';
export { relay, sendModelError, type Relayed } from './relay/relay.ts';
export { followedBy, vetRequest, type Outgoing } from './relay/requests.ts';
