export { decodePolicy, readPolicy, type PolicyReading } from './document/read.ts';
export { coverageFor, judge, judging, type JudgeOptions } from './judge.ts';
export { compilePolicies, type Policies } from './policies.ts';
export { OPEN_POLICY, PRESETS } from './presets.ts';
export * from './verdict.ts';
export { PolicyCache, standingGrants } from './in-force.ts';
export { listsHost, networkProblem } from './network.ts';
export { REGISTRIES } from './registries.ts';
export { pushesIn, restrictsPush, type WrittenPush } from './pushes.ts';
