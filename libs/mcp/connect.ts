import type { McpSession } from './session.ts';
import type { StdioProgram } from './stdio-process.ts';
import type { McpConnection } from './connection.ts';

/** Sends nothing yet. The SDK is loaded at first use, so that a server without MCP starts no slower. */
export async function connectTo(url: string): Promise<McpConnection> {
  const module = await import('./connection.ts');
  return new module.McpConnection(url);
}

/** Starts the program. */
export async function connectOverStdio(program: StdioProgram): Promise<McpSession> {
  const module = await import('./stdio-connection.ts');
  return new module.StdioConnection(program);
}
