import type { McpConnection } from './connection.ts';

/** Sends nothing yet. The SDK is loaded at first use, so that a server without MCP starts no slower. */
export async function connectTo(url: string): Promise<McpConnection> {
  const module = await import('./connection.ts');
  return new module.McpConnection(url);
}
