export { type AddressCheck, type Resolve } from './check.ts';
export { AddressError, answerWith, Egress, type EgressOptions } from './egress.ts';
export { privateHostProblem } from './private-hosts.ts';
