export { TokenSource, finishRefreshes } from './token-source.ts';
export type { ToolCatalog } from './catalog.ts';
export { connectOverStdio, connectTo } from './connect.ts';
export type { McpCallResult, McpSession } from './session.ts';
export type { StdioProgram } from './stdio-process.ts';
export { McpError } from './errors.ts';
export { probe } from './probe.ts';
export type { McpRequestOptions } from './http.ts';
