import { SchemaChecker } from '#mcp';
import { McpCalls } from './calls.ts';
import { McpCatalogues } from './catalogues.ts';
import { McpConnections } from './connections.ts';

export const MCP_PROVIDERS = [McpCalls, McpCatalogues, McpConnections, SchemaChecker];
