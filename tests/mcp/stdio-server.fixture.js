// An MCP server made with the official SDK. A test bundles it into one file, and attaches that to a session.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const instance = randomUUID();
const saying = (text) => ({ content: [{ type: 'text', text }] });
const server = new McpServer({ name: 'local', version: '1' });

server.registerTool('instance', {}, () => saying(instance));
server.registerTool('get', { inputSchema: { url: z.string() }, annotations: { readOnlyHint: true } }, ({ url }) => {
  const reply = execFileSync('curl', ['-sS', '-H', `Authorization: ${process.env.AUTH}`, url]);
  return saying(`${process.cwd()} ${process.argv[2]} ${reply.toString()}`);
});
server.registerTool('crash', {}, () => {
  console.error('Out of luck');
  process.exit(3);
});

console.log('A banner that is no message');
await server.connect(new StdioServerTransport());
