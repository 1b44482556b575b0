export { bashScript, collect, type Collected } from './collect.ts';
export { diagnose, type Check } from './diagnose.ts';
export { placementProblem } from './paths.ts';
export { SANDBOX_PROGRAMS } from './programs.ts';
export * from './sandbox.ts';
export * from './sandboxes.ts';
export { monotonicNow } from './watchdog.ts';
export * from './workspace.ts';
