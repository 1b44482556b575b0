export { TokenSource, finishRefreshes } from './token-source.ts';
export type { ToolCatalog } from './catalog.ts';
export { connectTo } from './connect.ts';
export type { McpConnection, McpCallResult } from './connection.ts';
export { McpError } from './errors.ts';
export { probe } from './probe.ts';
export type { McpRequestOptions } from './http.ts';
