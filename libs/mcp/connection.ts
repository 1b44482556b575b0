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
import { Page, readCatalogue, type Catalogue, type ListedTool } from './catalog.ts';
import { McpFailure, Scrubber } from './failure.ts';
import { Wire, type Terms } from './http.ts';

const FAREWELL_MS = 2000;
/** The SDK must be given a time limit, but the one that counts is the signal in the terms. */
const NEVER_MS = 2 ** 31 - 1;
/** The first revision without a handshake or sessions. */
const STATELESS_REVISION = '2026-07-28';

const Result = z.object({
  resultType: z.literal('complete').optional(),
  content: z.array(z.unknown()).default([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type Result = z.infer<typeof Result>;

type Send = (options: RequestOptions) => Promise<unknown>;

const refusesHandshake = (error: unknown): boolean =>
  error instanceof ProtocolError ||
  (error instanceof McpFailure && error.facts.response !== undefined && !error.facts.unauthorised);

/** One MCP session. It does one thing at a time, and after any failure is good only for closing. */
export class Connection {
  readonly scrubber = new Scrubber();
  /** As last listed. */
  catalogue: Catalogue | null = null;
  /** The method of the last request. */
  method = 'initialize';
  #client: Client | undefined;
  #transport: StreamableHTTPClientTransport | undefined;
  #wire: Wire | undefined;
  #unanswered: AbortController | undefined;
  /** What the server has answered to the current request, as it sent it. */
  #result: unknown;

  constructor(private readonly url: string) {}

  /** Whether what failed can be tried in a new session without repeating a call. */
  isSafeToRepeat(error: unknown): boolean {
    if (this.method !== 'tools/call') return true;
    // The protocol has a server answer 404 to a session that it has forgotten. Many answer 400.
    const status = error instanceof McpFailure ? error.facts.response?.status_code : undefined;
    return this.#transport?.sessionId !== undefined && (status === 404 || status === 400);
  }

  list(terms: Terms): Promise<Catalogue> {
    return this.#over(terms, async (wire) => {
      const client = (this.#client ??= await this.#negotiate(wire));
      const method = 'tools/list';
      const page = async (cursor: string | undefined): Promise<Page> =>
        client.getServerCapabilities()?.tools
          ? this.#read(wire, method, Page, (options) => client.request({ method, params: { cursor } }, Page, options))
          : { tools: [] };
      return (this.catalogue = await readCatalogue(page, (text) => this.scrubber.clean(text)));
    });
  }

  /** Calls a listed tool, once. An error with which the server answers is a result like any other. */
  call(name: string, { inputSchema }: ListedTool, input: Record<string, unknown>, terms: Terms): Promise<Result> {
    // The schema tells the SDK which arguments a server wants in headers too.
    const toolDefinition = { name, inputSchema };
    return this.#over(terms, async (wire) => {
      const client = this.#client;
      if (!client) throw new Error('Nothing has been listed yet');
      try {
        return await this.#read(wire, 'tools/call', Result, (options) =>
          client.callTool({ name, arguments: input }, { ...options, toolDefinition }),
        );
      } catch (error) {
        if (error instanceof ProtocolError) {
          const text = `MCP error ${error.code}: ${error.message.replace(/^MCP error -?\d+: /, '')}`;
          return { content: [{ type: 'text', text }], isError: true };
        }
        // A server can take a call in several rounds. If it refuses a later one, it may have acted on the first.
        if (error instanceof McpFailure && this.#result !== undefined) error.facts.unsent = false;
        throw error;
      }
    });
  }

  /** Tells the server to stop what it was asked and to forget the session. Never rejects. */
  async close(): Promise<void> {
    if (!this.#wire) return;
    const wire = new Wire({ ...this.#wire.terms, signal: AbortSignal.timeout(FAREWELL_MS) }, this.scrubber);
    this.#wire = wire;
    if (this.method === 'tools/call') this.#unanswered?.abort('The caller has stopped waiting');
    await this.#transport?.terminateSession().catch(() => undefined);
    await this.#transport?.close();
  }

  /**
   * The handshake comes first. The SDK would begin with `server/discover`, and give up on an older server that meets
   * that unknown method with a 500 or with silence.
   */
  async #negotiate(wire: Wire): Promise<Client> {
    try {
      return await this.#connect(wire, 'legacy');
    } catch (refusal) {
      if (!refusesHandshake(refusal)) throw refusal;
      return this.#connect(wire, { pin: STATELESS_REVISION }).catch((error: unknown) => {
        const cause = error instanceof SdkError ? error.cause : error;
        const saysMore = wire.terms.signal.aborted || (cause instanceof McpFailure && cause.facts.unauthorised);
        throw saysMore ? cause : refusal;
      });
    }
  }

  async #connect(wire: Wire, mode: VersionNegotiationMode): Promise<Client> {
    const client = new Client({ name: 'paddock', version: '1' }, { versionNegotiation: { mode } });
    const fetch: Wire['fetch'] = (...request) => (this.#wire ?? wire).fetch(...request);
    const transport = new StreamableHTTPClientTransport(new URL(this.url), { fetch });
    this.#transport = transport;
    // The SDK chains its own handler after this one.
    transport.onmessage = (message) => {
      const awaited = !('method' in message) && this.#wire?.answered(message.id);
      if (awaited && 'result' in message) this.#result = message.result;
    };
    await this.#ask(wire, 'initialize', (options) => client.connect(transport, options));
    return client;
  }

  async #over<T>(terms: Terms, work: (wire: Wire) => Promise<T>): Promise<T> {
    const wire = new Wire(terms, this.scrubber);
    this.#wire = wire;
    try {
      return await work(wire);
    } catch (error) {
      if (error instanceof McpFailure && error.facts.unsent) this.#unanswered = undefined;
      if (error instanceof McpFailure || terms.signal.aborted || isOutage(error)) throw error;
      const said = error instanceof z.core.$ZodError ? z.prettifyError(error) : messageOf(error);
      const words = shorten(this.scrubber.clean(said).replace(/\s+/g, ' '), 300);
      throw new McpFailure(`gave no usable answer to ${this.method} (${words})`);
    } finally {
      this.#result = undefined;
      wire.end();
    }
  }

  /** Reads the result by our own `shape`. The SDK would refuse all of it over one odd tool, or one unknown block. */
  async #read<T>(wire: Wire, method: string, shape: z.ZodType<T>, send: Send): Promise<T> {
    await this.#ask(wire, method, (options) =>
      send(options).catch((error: unknown) => {
        if (!(error instanceof SdkError && error.code === SdkErrorCode.InvalidResult)) throw error;
      }),
    );
    return shape.parse(this.#result);
  }

  async #ask(wire: Wire, method: string, send: Send): Promise<void> {
    this.method = method;
    this.#result = undefined;
    this.#unanswered = new AbortController();
    const { signal } = this.#unanswered;
    await Promise.race([
      wire.broken,
      send({ signal, timeout: NEVER_MS, onresumptiontoken: (eventId) => wire.resumable(eventId) }),
    ]);
    this.#unanswered = undefined;
  }
}
