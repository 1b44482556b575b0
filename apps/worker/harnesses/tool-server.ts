import type { IncomingMessage, ServerResponse } from 'node:http';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { Server, type CallToolResult } from '@modelcontextprotocol/server';
import type { Guest } from './guest.ts';
import { words, type Given } from './mailbox.ts';

const resultOf = ({ parts, isError }: Given): CallToolResult => ({
  content: parts.map((part) =>
    part.type === 'text' ? part : { type: 'image', mimeType: part.mediaType, data: part.data },
  ),
  isError,
});

/** One request to Paddock's MCP server. A call of a tool becomes a call in the log, and is answered with its result. */
export async function serveTools(
  guest: Guest,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  const { tools } = guest.lodging.brief;
  guest.toolsUnseen = false;
  const server = new Server({ name: 'paddock', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => ({
    tools: tools.map((tool) => ({ ...tool, inputSchema: { ...tool.inputSchema, type: 'object' as const } })),
  }));
  server.setRequestHandler('tools/call', ({ params: { name, arguments: input = {} } }) => {
    if (!tools.some((tool) => tool.name === name))
      return resultOf({ parts: words('There is no such tool.'), isError: true });
    return new Promise<CallToolResult>((resolve) => {
      const answer = (given: Given): boolean => {
        resolve(resultOf(given));
        return !response.closed;
      };
      guest.post({ kind: 'wish', by: 'paddock', name, input, answer });
    });
  });
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.once('close', () => void server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
}
