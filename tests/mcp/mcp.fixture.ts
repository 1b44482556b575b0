import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readBody } from 'node:stream/consumers';
import { crc32, deflateSync } from 'node:zlib';
import { afterEach } from '@jest/globals';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler, Server as StatelessServer } from '@modelcontextprotocol/server';
import { textOf } from '#protocol';
import type { Stack, TestSession } from '#testing';

const opened: McpStandIn[] = [];
afterEach(() => opened.splice(0).forEach((server) => server.close()));

export const tool = (name: string, inputSchema: object = { type: 'object' }) => ({ name, inputSchema });
export const saying = (text: string) => ({ content: [{ type: 'text', text }] });

/** The tools of a large server: `report_0` and so on, and `refundOrder` as the last. */
export function crowd(count: number): object[] {
  const description = 'Builds a report for a range of dates, and returns it as a table. '.repeat(8);
  const dated = { type: 'object', properties: { from: { type: 'string' }, to: { type: 'string' } } };
  const refund = tool('refundOrder', { type: 'object', properties: { order: { type: 'integer' } } });
  return [
    ...Array.from({ length: count - 1 }, (_, index) => ({ ...tool(`report_${index}`, dated), description })),
    { ...refund, description: 'Pays a customer back.' },
  ];
}

/** A square PNG, in base64, that takes three bytes a pixel. */
export function noisePng(side: number): string {
  const number = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const chunk = (type: string, ...data: Buffer[]): Buffer => {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return Buffer.concat([number(body.length - 4), body, number(crc32(body))]);
  };
  const rows = Array.from({ length: side }, () => [Buffer.of(0), randomBytes(3 * side)]).flat();
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    chunk('IHDR', number(side), number(side), Buffer.of(8, 2, 0, 0, 0)),
    chunk('IDAT', deflateSync(Buffer.concat(rows))),
    chunk('IEND'),
  ]).toString('base64');
}

/** An MCP server on the official SDK at /mcp, and at /token an OAuth endpoint whose refresh tokens work once. */
export class McpStandIn {
  /** The JSON-RPC methods that reached it. */
  readonly methods: string[] = [];
  readonly calls: { name: string; arguments?: object }[] = [];
  readonly refreshes: { form: Record<string, string>; authorization: string | undefined }[] = [];
  /** Of each call in revision 2026-07-28. */
  readonly headers: Record<string, string>[] = [];
  resumptions = 0;
  /** The only bearer token that it takes, or null for none. */
  token: string | null = null;
  refreshToken = 'refresh-secret-0';
  page: (cursor: string | undefined) => object = () => ({ tools: [tool('echo')] });
  answer: (name: string, extra: { signal: AbortSignal; closeSSEStream?: () => void }) => object | Promise<object> = (
    name,
  ) => saying(`${name} ran`);
  /** The last is served by version 2 of the SDK, which then speaks no other revision. The rest are served by version 1. */
  style: 'streams' | 'resumable' | 'stateless JSON' | '2026-07-28' = 'streams';
  /** Answers to calls of these tools that the SDK would never give. */
  raw: Partial<Record<string, (response: ServerResponse) => void>> = {};
  readonly #sessions = new Map<string, StreamableHTTPServerTransport>();
  readonly #stateless = toNodeHandler(createMcpHandler(() => this.#statelessServer(), { legacy: 'reject' }));
  readonly #http = createServer((request, response) => void this.#serve(request, response));

  static async start(
    fields: Partial<Pick<McpStandIn, 'token' | 'page' | 'answer' | 'style' | 'raw'>> = {},
  ): Promise<McpStandIn> {
    const server = Object.assign(new McpStandIn(), fields);
    await once(server.#http.listen(0, '127.0.0.1'), 'listening');
    opened.push(server);
    return server;
  }

  get host(): string {
    return `127.0.0.1:${(this.#http.address() as AddressInfo).port}`;
  }

  get url(): string {
    return `http://${this.host}/mcp`;
  }

  /** As a restart would. */
  forgetSessions(): void {
    this.#sessions.clear();
  }

  dropConnections(): void {
    this.#http.closeAllConnections();
  }

  close(): void {
    this.#http.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { authorization, 'mcp-session-id': id } = request.headers;
    const body = await readBody(request);
    if (request.url === '/token') return this.#grant(new URLSearchParams(body), authorization, response);
    if (this.token && authorization !== `Bearer ${this.token}`)
      return void response.writeHead(401).end(`${authorization} is no good`);
    const message = body ? (JSON.parse(body) as { method: string; params?: { name?: string } }) : undefined;
    if (message) this.methods.push(message.method);
    if (request.headers['last-event-id']) this.resumptions++;
    const raw = this.raw[message?.params?.name ?? ''];
    if (raw) return raw(response);
    if (this.style === '2026-07-28') return this.#stateless(request, response, message);
    const transport = typeof id === 'string' ? this.#sessions.get(id) : await this.#open();
    if (transport) await transport.handleRequest(request, response, message);
    else response.writeHead(404).end();
  }

  #grant(form: URLSearchParams, authorization: string | undefined, response: ServerResponse): void {
    const count = this.refreshes.push({ form: Object.fromEntries(form), authorization });
    if (form.get('refresh_token') !== this.refreshToken)
      return void response.writeHead(400).end(`invalid_grant: ${form.get('refresh_token')}`);
    [this.token, this.refreshToken] = [`access-secret-${count}`, `refresh-secret-${count}`];
    response.end(JSON.stringify({ access_token: this.token, refresh_token: this.refreshToken, expires_in: 3600 }));
  }

  #statelessServer(): StatelessServer {
    const server = new StatelessServer({ name: 'stand-in', version: '2' }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/list', ({ params }) => this.page(params?.cursor) as never);
    server.setRequestHandler('tools/call', ({ params }, { mcpReq, http }) => {
      this.calls.push(params);
      this.headers.push(Object.fromEntries(http?.req?.headers ?? []));
      return this.answer(params.name, mcpReq) as never;
    });
    return server;
  }

  async #open(): Promise<StreamableHTTPServerTransport> {
    const server = new Server({ name: 'stand-in', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) => this.page(params?.cursor) as never);
    server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
      this.calls.push(params);
      return this.answer(params.name, extra) as never;
    });
    const transport = new StreamableHTTPServerTransport({
      ...(this.style === 'stateless JSON' ? { enableJsonResponse: true } : { sessionIdGenerator: randomUUID }),
      ...(this.style === 'resumable' && { eventStore: new InMemoryEventStore(), retryInterval: 1 }),
      onsessioninitialized: (id) => void this.#sessions.set(id, transport),
    });
    await server.connect(transport);
    return transport;
  }
}

/** A tenant that may reach these servers, and the fields of a session or run whose agent has them. */
export async function equip(
  stack: Stack,
  servers: Record<string, McpStandIn>,
  { asks = false, paddock, ...fields }: { asks?: boolean } & Record<string, unknown> = {},
) {
  const tenant = await stack.tenant({
    quotas: { private_hosts: Object.values(servers).map(({ host }) => host) },
    ...fields,
  });
  const networking = { type: 'limited', allow_mcp_servers: true };
  const environment = await tenant.http.call('createEnvironment', {
    body: { name: 'MCP', config: { type: 'cloud', networking } },
  });
  const default_config = asks ? undefined : { permission_policy: { type: 'always_allow' } };
  const agent = await tenant.agent({
    paddock,
    mcp_servers: Object.entries(servers).map(([name, { url }]) => ({ type: 'url', name, url })),
    tools: [
      { type: 'agent_toolset_20260401' },
      ...Object.keys(servers).map((mcp_server_name) => ({ type: 'mcp_toolset', mcp_server_name, default_config })),
    ],
  });
  return { tenant, opening: { agent, environment_id: environment.id } };
}

export async function mcpResults(session: TestSession): Promise<[outcome: string, text: string][]> {
  return (await session.events('agent.mcp_tool_result')).map(({ paddock, content }) => [
    paddock.outcome,
    textOf(content),
  ]);
}
