export { Bearer } from './bearer.ts';
export type { Catalogue, ListedTool } from './catalogue.ts';
export { connectTo } from './connect.ts';
export type { Connection, Result } from './connection.ts';
export { McpFailure } from './failure.ts';
export { probe } from './probe.ts';
export { SchemaChecker } from './schema-checker.ts';
export type { Terms } from './wire.ts';
