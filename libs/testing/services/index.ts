export { freePort } from '#cluster';
export * from './postgres.ts';
export * from './redis.ts';
export { scratchDirectory, scratchRoot } from './scratch.ts';
export { createDatabase } from './shared.ts';
