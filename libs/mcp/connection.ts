import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Client,
  ProtocolError,
  SdkError,
  StreamableHTTPClientTransport,
  type RequestOptions,
  type VersionNegotiationMode,
} from '@modelcontextprotocol/client';
import pLimit from 'p-limit';
import type { z } from 'zod';
import { isOutage } from '#store';
import { ToolPage, readCatalog, type ToolCatalog, type ListedTool } from './catalog.ts';
import { McpError, TokenScrubber } from './errors.ts';
import { HttpChannel, type McpRequestOptions } from './http.ts';
import {
  CLIENT_INFO,
  ignoreInvalidResult,
  McpCallResult,
  NEVER_MS,
  resultOfError,
  STATELESS_REVISION,
  unusableAnswer,
  type McpSession,
} from './session.ts';

const CLOSE_MS = 2000;

type Send = (sdkOptions: RequestOptions) => Promise<unknown>;

/** One listing or call, which makes one request at a time. */
interface Exchange {
  channel: HttpChannel;
  /** The method of its last request. */
  method: string;
  /** Cancels the request that has not been answered. */
  pending?: AbortController;
  /** What the server has answered to its last request, as it sent it. */
  result?: unknown;
}

/** The SDK has one `fetch` for a whole session, so the async context tells whose request it is sending. */
const currentChannel = new AsyncLocalStorage<HttpChannel>();

const refusesHandshake = (error: unknown): boolean =>
  error instanceof ProtocolError ||
  (error instanceof McpError && error.facts.response !== undefined && !error.facts.unauthorised);

/** An MCP session over HTTP. Several calls can share it, so after a failure it is closed once the others have ended. */
export class McpConnection implements McpSession {
  readonly scrubber = new TokenScrubber();
  catalog: ToolCatalog | null = null;
  /** The method of the last request. */
  method = 'initialize';
  #client: Client | undefined;
  #transport: StreamableHTTPClientTransport | undefined;
  /** Those under way, and those that have failed. */
  readonly #exchanges = new Set<Exchange>();
  readonly #errorsOfCalls = new Set<unknown>();
  /** The first listing opens the session, which must happen only once. */
  readonly #listings = pLimit(1);
  #lastOptions: McpRequestOptions | undefined;
  #closing: HttpChannel | undefined;

  constructor(private readonly url: string) {}

  isSafeToRepeat(error: unknown): boolean {
    if (!this.#errorsOfCalls.has(error)) return true;
    // The protocol has a server answer 404 to a session that it has forgotten. Many answer 400.
    const status = error instanceof McpError ? error.facts.response?.status_code : undefined;
    return this.#transport?.sessionId !== undefined && (status === 404 || status === 400);
  }

  list(options: McpRequestOptions): Promise<ToolCatalog> {
    return this.#listings(() => this.#list(options));
  }

  #list(options: McpRequestOptions): Promise<ToolCatalog> {
    return this.#exchange(options, async (exchange) => {
      const client = (this.#client ??= await this.#negotiate(exchange));
      const method = 'tools/list';
      const page = async (cursor: string | undefined): Promise<ToolPage> =>
        client.getServerCapabilities()?.tools
          ? this.#read(exchange, method, ToolPage, (sdkOptions) =>
              client.request({ method, params: { cursor } }, ToolPage, sdkOptions),
            )
          : { tools: [] };
      return (this.catalog = await readCatalog(page, (text) => this.scrubber.clean(text)));
    });
  }

  call(
    name: string,
    { inputSchema }: ListedTool,
    input: Record<string, unknown>,
    options: McpRequestOptions,
  ): Promise<McpCallResult> {
    // The schema tells the SDK which arguments a server wants in headers too.
    const toolDefinition = { name, inputSchema };
    return this.#exchange(options, async (exchange) => {
      const client = this.#client;
      if (!client) throw new Error('Nothing has been listed yet');
      try {
        return await this.#read(exchange, 'tools/call', McpCallResult, (sdkOptions) =>
          client.callTool({ name, arguments: input }, { ...sdkOptions, toolDefinition }),
        );
      } catch (error) {
        if (error instanceof ProtocolError) return resultOfError(error);
        // A server can take a call in several rounds. If it refuses a later one, it may have acted on the first.
        if (error instanceof McpError && exchange.result !== undefined) error.facts.unsent = false;
        throw error;
      }
    });
  }

  /** Cancels the unanswered calls, and tells the server to end the session. It never rejects. */
  async close(): Promise<void> {
    if (!this.#lastOptions) return;
    this.#closing = new HttpChannel({ ...this.#lastOptions, signal: AbortSignal.timeout(CLOSE_MS) }, this.scrubber);
    for (const { method, pending } of this.#exchanges)
      if (method === 'tools/call') pending?.abort('The caller has stopped waiting');
    await this.#transport?.terminateSession().catch(() => undefined);
    await this.#transport?.close();
  }

  /**
   * The handshake comes first. The SDK would begin with `server/discover`, and give up on an older server that meets
   * that unknown method with a 500 or with silence.
   */
  async #negotiate(exchange: Exchange): Promise<Client> {
    try {
      return await this.#connect(exchange, 'legacy');
    } catch (refusal) {
      if (!refusesHandshake(refusal)) throw refusal;
      return this.#connect(exchange, { pin: STATELESS_REVISION }).catch((error: unknown) => {
        const cause = error instanceof SdkError ? error.cause : error;
        const isMoreSpecific =
          exchange.channel.options.signal.aborted || (cause instanceof McpError && cause.facts.unauthorised);
        throw isMoreSpecific ? cause : refusal;
      });
    }
  }

  async #connect(exchange: Exchange, mode: VersionNegotiationMode): Promise<Client> {
    const client = new Client(CLIENT_INFO, { versionNegotiation: { mode } });
    const fetch: HttpChannel['fetch'] = (...request) =>
      (this.#closing ?? currentChannel.getStore() ?? exchange.channel).fetch(...request);
    const transport = new StreamableHTTPClientTransport(new URL(this.url), { fetch });
    this.#transport = transport;
    // The SDK chains its own handler after this one.
    transport.onmessage = (message) => {
      if ('method' in message) return;
      const answered = [...this.#exchanges].find(({ channel }) => channel.answered(message.id));
      if (answered && 'result' in message) answered.result = message.result;
    };
    await this.#request(exchange, 'initialize', (sdkOptions) => client.connect(transport, sdkOptions));
    return client;
  }

  async #exchange<T>(options: McpRequestOptions, work: (exchange: Exchange) => Promise<T>): Promise<T> {
    const exchange: Exchange = { channel: new HttpChannel(options, this.scrubber), method: 'initialize' };
    this.#lastOptions = options;
    this.#exchanges.add(exchange);
    try {
      const value = await currentChannel.run(exchange.channel, work, exchange);
      this.#exchanges.delete(exchange);
      return value;
    } catch (error) {
      if (error instanceof McpError && error.facts.unsent) exchange.pending = undefined;
      const isExplained = error instanceof McpError || options.signal.aborted || isOutage(error);
      const thrown = isExplained ? error : unusableAnswer(exchange.method, error, this.scrubber);
      if (exchange.method === 'tools/call') this.#errorsOfCalls.add(thrown);
      throw thrown;
    } finally {
      exchange.channel.end();
    }
  }

  async #read<T>(exchange: Exchange, method: string, shape: z.ZodType<T>, send: Send): Promise<T> {
    await this.#request(exchange, method, (sdkOptions) => send(sdkOptions).catch(ignoreInvalidResult));
    return shape.parse(exchange.result);
  }

  async #request(exchange: Exchange, method: string, send: Send): Promise<void> {
    const { channel } = exchange;
    this.method = exchange.method = method;
    exchange.result = undefined;
    exchange.pending = new AbortController();
    const { signal } = exchange.pending;
    await Promise.race([
      channel.broken,
      send({ signal, timeout: NEVER_MS, onresumptiontoken: (eventId) => channel.resumable(eventId) }),
    ]);
    exchange.pending = undefined;
  }
}
