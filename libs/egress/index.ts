export { portOf, type AddressCheck, type Resolve } from './addresses/check.ts';
export { connectingBy, type Route } from './outbound/dial.ts';
export { AddressError, Egress, type EgressOptions } from './outbound/egress.ts';
export { privateHostProblem } from './addresses/private-hosts.ts';
export { byteScrubber, isDistinct, textScrubber } from './secrets/scrubbers.ts';
export { Authority } from './proxy/authority.ts';
export { SandboxProxy, type ProxyConnection } from './proxy/proxy.ts';
export type * from './proxy/policy.ts';
export { originOf } from './proxy/messages.ts';
