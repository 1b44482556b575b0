import {
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type RequestOptions,
  type VersionNegotiationMode,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf, shorten } from '#protocol';
import { isOutage } from '#store';
import { ToolPage, readCatalog, type ToolCatalog, type ListedTool } from './catalog.ts';
import { McpError, TokenScrubber } from './errors.ts';
import { HttpChannel, type McpRequestOptions } from './http.ts';

const CLOSE_MS = 2000;
/** The SDK must be given a time limit, but the real limit is the caller's signal. */
const NEVER_MS = 2 ** 31 - 1;
/** The first revision without a handshake or sessions. */
const STATELESS_REVISION = '2026-07-28';

const McpCallResult = z.object({
  resultType: z.literal('complete').optional(),
  content: z.array(z.unknown()).default([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type McpCallResult = z.infer<typeof McpCallResult>;

type Send = (sdkOptions: RequestOptions) => Promise<unknown>;

const refusesHandshake = (error: unknown): boolean =>
  error instanceof ProtocolError ||
  (error instanceof McpError && error.facts.response !== undefined && !error.facts.unauthorised);

/** One MCP session. It runs one request at a time, and must be closed after any failure. */
export class McpConnection {
  readonly scrubber = new TokenScrubber();
  /** The result of the last listing. */
  catalog: ToolCatalog | null = null;
  /** The method of the last request. */
  method = 'initialize';
  #client: Client | undefined;
  #transport: StreamableHTTPClientTransport | undefined;
  #channel: HttpChannel | undefined;
  #pending: AbortController | undefined;
  /** What the server has answered to the current request, as it sent it. */
  #result: unknown;

  constructor(private readonly url: string) {}

  /** Whether the failed request can be retried in a new session without running a tool twice. */
  isSafeToRepeat(error: unknown): boolean {
    if (this.method !== 'tools/call') return true;
    // The protocol has a server answer 404 to a session that it has forgotten. Many answer 400.
    const status = error instanceof McpError ? error.facts.response?.status_code : undefined;
    return this.#transport?.sessionId !== undefined && (status === 404 || status === 400);
  }

  list(options: McpRequestOptions): Promise<ToolCatalog> {
    return this.#withChannel(options, async (channel) => {
      const client = (this.#client ??= await this.#negotiate(channel));
      const method = 'tools/list';
      const page = async (cursor: string | undefined): Promise<ToolPage> =>
        client.getServerCapabilities()?.tools
          ? this.#read(channel, method, ToolPage, (sdkOptions) =>
              client.request({ method, params: { cursor } }, ToolPage, sdkOptions),
            )
          : { tools: [] };
      return (this.catalog = await readCatalog(page, (text) => this.scrubber.clean(text)));
    });
  }

  /** Calls a listed tool, once. A JSON-RPC error from the server is returned as a result. */
  call(
    name: string,
    { inputSchema }: ListedTool,
    input: Record<string, unknown>,
    options: McpRequestOptions,
  ): Promise<McpCallResult> {
    // The schema tells the SDK which arguments a server wants in headers too.
    const toolDefinition = { name, inputSchema };
    return this.#withChannel(options, async (channel) => {
      const client = this.#client;
      if (!client) throw new Error('Nothing has been listed yet');
      try {
        return await this.#read(channel, 'tools/call', McpCallResult, (sdkOptions) =>
          client.callTool({ name, arguments: input }, { ...sdkOptions, toolDefinition }),
        );
      } catch (error) {
        if (error instanceof ProtocolError) {
          const text = `MCP error ${error.code}: ${error.message.replace(/^MCP error -?\d+: /, '')}`;
          return { content: [{ type: 'text', text }], isError: true };
        }
        // A server can take a call in several rounds. If it refuses a later one, it may have acted on the first.
        if (error instanceof McpError && this.#result !== undefined) error.facts.unsent = false;
        throw error;
      }
    });
  }

  /** Cancels the pending call, and tells the server to end the session. It never rejects. */
  async close(): Promise<void> {
    if (!this.#channel) return;
    const channel = new HttpChannel({ ...this.#channel.options, signal: AbortSignal.timeout(CLOSE_MS) }, this.scrubber);
    this.#channel = channel;
    if (this.method === 'tools/call') this.#pending?.abort('The caller has stopped waiting');
    await this.#transport?.terminateSession().catch(() => undefined);
    await this.#transport?.close();
  }

  /**
   * The handshake comes first. The SDK would begin with `server/discover`, and give up on an older server that meets
   * that unknown method with a 500 or with silence.
   */
  async #negotiate(channel: HttpChannel): Promise<Client> {
    try {
      return await this.#connect(channel, 'legacy');
    } catch (refusal) {
      if (!refusesHandshake(refusal)) throw refusal;
      return this.#connect(channel, { pin: STATELESS_REVISION }).catch((error: unknown) => {
        const cause = error instanceof SdkError ? error.cause : error;
        const isMoreSpecific =
          channel.options.signal.aborted || (cause instanceof McpError && cause.facts.unauthorised);
        throw isMoreSpecific ? cause : refusal;
      });
    }
  }

  async #connect(channel: HttpChannel, mode: VersionNegotiationMode): Promise<Client> {
    const client = new Client({ name: 'paddock', version: '1' }, { versionNegotiation: { mode } });
    const fetch: HttpChannel['fetch'] = (...request) => (this.#channel ?? channel).fetch(...request);
    const transport = new StreamableHTTPClientTransport(new URL(this.url), { fetch });
    this.#transport = transport;
    // The SDK chains its own handler after this one.
    transport.onmessage = (message) => {
      const awaited = !('method' in message) && this.#channel?.answered(message.id);
      if (awaited && 'result' in message) this.#result = message.result;
    };
    await this.#request(channel, 'initialize', (sdkOptions) => client.connect(transport, sdkOptions));
    return client;
  }

  async #withChannel<T>(options: McpRequestOptions, work: (channel: HttpChannel) => Promise<T>): Promise<T> {
    const channel = new HttpChannel(options, this.scrubber);
    this.#channel = channel;
    try {
      return await work(channel);
    } catch (error) {
      if (error instanceof McpError && error.facts.unsent) this.#pending = undefined;
      if (error instanceof McpError || options.signal.aborted || isOutage(error)) throw error;
      const said = error instanceof z.core.$ZodError ? z.prettifyError(error) : messageOf(error);
      const words = shorten(this.scrubber.clean(said).replace(/\s+/g, ' '), 300);
      throw new McpError(`gave no usable answer to ${this.method} (${words})`);
    } finally {
      this.#result = undefined;
      channel.end();
    }
  }

  /** Reads the result with our own schema, `shape`. The SDK would refuse all of it over one odd tool, or one unknown block. */
  async #read<T>(channel: HttpChannel, method: string, shape: z.ZodType<T>, send: Send): Promise<T> {
    await this.#request(channel, method, (sdkOptions) =>
      send(sdkOptions).catch((error: unknown) => {
        if (!(error instanceof SdkError && error.code === SdkErrorCode.InvalidResult)) throw error;
      }),
    );
    return shape.parse(this.#result);
  }

  async #request(channel: HttpChannel, method: string, send: Send): Promise<void> {
    this.method = method;
    this.#result = undefined;
    this.#pending = new AbortController();
    const { signal } = this.#pending;
    await Promise.race([
      channel.broken,
      send({ signal, timeout: NEVER_MS, onresumptiontoken: (eventId) => channel.resumable(eventId) }),
    ]);
    this.#pending = undefined;
  }
}
