export { Bearer, finishRefreshes } from './bearer.ts';
export type { Catalogue } from './catalog.ts';
export { connectTo } from './connect.ts';
export type { Connection, Result } from './connection.ts';
export { McpFailure } from './failure.ts';
export { probe } from './probe.ts';
export type { Terms } from './http.ts';
