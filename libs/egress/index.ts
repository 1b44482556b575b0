export { portOf, type AddressCheck, type Resolve } from './check.ts';
export { connectingBy, type Route } from './dial.ts';
export { AddressError, Egress, type EgressOptions } from './egress.ts';
export { privateHostProblem } from './private-hosts.ts';
export { byteScrubber, isDistinct, textScrubber } from './secret-forms.ts';
export { Authority } from './proxy/authority.ts';
export { SandboxProxy, type ProxyConnection } from './proxy/proxy.ts';
export type * from './proxy/warden.ts';
export { originOf } from './proxy/messages.ts';
