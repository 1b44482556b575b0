import type { IncomingMessage, ServerResponse } from 'node:http';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { Server, type CallToolResult } from '@modelcontextprotocol/server';
import type { HarnessProcess } from './process.ts';
import { words, type ToolOutput } from './event-queue.ts';

const resultOf = ({ parts, isError }: ToolOutput): CallToolResult => ({
  content: parts.map((part) =>
    part.type === 'text' ? part : { type: 'image', mimeType: part.mediaType, data: part.data },
  ),
  isError,
});

/** One request to Paddock's MCP server. A call of a tool becomes a call in the log, and is answered with its result. */
export async function serveTools(
  harness: HarnessProcess,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  const { tools } = harness.options.config;
  harness.toolsUnseen = false;
  const server = new Server({ name: 'paddock', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => ({
    tools: tools.map((tool) => ({ ...tool, inputSchema: { ...tool.inputSchema, type: 'object' as const } })),
  }));
  server.setRequestHandler('tools/call', ({ params: { name, arguments: input = {} } }) => {
    if (!tools.some((tool) => tool.name === name))
      return resultOf({ parts: words('There is no such tool.'), isError: true });
    return new Promise<CallToolResult>((resolve) => {
      const answer = (given: ToolOutput): boolean => {
        resolve(resultOf(given));
        return !response.closed;
      };
      harness.post({ kind: 'tool_request', by: 'paddock', name, input, answer });
    });
  });
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.once('close', () => void server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
}
