export {
  type CatalogOptions,
  defaultModel,
  describeModel,
  listModels,
  type Resolution,
  type ResolvedModel,
  resolveModel,
  type ServedModel,
} from './catalog/catalog.ts';
export { readListing } from './catalog/listing.ts';
export { addressOf, schemaRulesOf, type ProviderConfig } from './providers/route.ts';
export { connectModel, preloadProviders } from './connect.ts';
export { type Connection } from './http/request.ts';
export { adaptSchema } from './prompt/schemas.ts';
export { testProvider } from './test-provider.ts';
export { relay, sendModelError, type Relayed } from './relay/relay.ts';
export { followedBy, vetRequest, type Outgoing } from './relay/requests.ts';
