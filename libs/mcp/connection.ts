import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { RequestOptions } from '@modelcontextprotocol/sdk/shared/protocol.js';
import { McpError } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { messageOf, shorten } from '#protocol';
import { isOutage } from '#store';
import { Page, readCatalogue, type Catalogue } from './catalogue.ts';
import { McpFailure, Scrubber } from './failure.ts';
import { Wire, type Terms } from './wire.ts';

const FAREWELL_MS = 2000;
/** The SDK must be given a time limit, but the one that counts is the signal in the terms. */
const NEVER_MS = 2 ** 31 - 1;

/** Loose, so that one block of a kind unknown to the SDK does not cost the whole result. */
const Result = z.object({
  content: z.array(z.unknown()).default([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type Result = z.infer<typeof Result>;

/** One MCP session. It does one thing at a time, and after any failure is good only for closing. */
export class Connection {
  readonly scrubber = new Scrubber();
  /** As last listed. */
  catalogue: Catalogue | null = null;
  /** The method of the last request. */
  method = 'initialize';
  readonly #client = new Client({ name: 'paddock', version: '1' });
  readonly #transport: StreamableHTTPClientTransport;
  #wire: Wire | undefined;
  #unanswered: AbortController | undefined;
  #initialised = false;

  constructor(url: string) {
    const fetch = (...request: Parameters<Wire['fetch']>): Promise<Response> =>
      this.#wire?.fetch(...request) ?? Promise.reject(new Error('Nothing has been asked yet'));
    this.#transport = new StreamableHTTPClientTransport(new URL(url), { fetch });
    // The SDK chains its own handler after this one.
    this.#transport.onmessage = (message) => {
      if (!('method' in message)) this.#wire?.answered(message.id);
    };
  }

  /** Whether what failed can be tried in a new session without repeating a call. */
  isSafeToRepeat(error: unknown): boolean {
    if (this.method !== 'tools/call') return true;
    // The protocol has a server answer 404 to a session that it has forgotten. Many answer 400.
    const status = error instanceof McpFailure ? error.facts.response?.status_code : undefined;
    return this.#transport.sessionId !== undefined && (status === 404 || status === 400);
  }

  list(terms: Terms): Promise<Catalogue> {
    return this.#over(terms, async (wire) => {
      if (!this.#initialised)
        await this.#ask(wire, 'initialize', (options) => this.#client.connect(this.#transport, options));
      this.#initialised = true;
      const method = 'tools/list';
      const page = async (cursor: string | undefined): Promise<Page> =>
        this.#client.getServerCapabilities()?.tools
          ? this.#ask(wire, method, (options) => this.#client.request({ method, params: { cursor } }, Page, options))
          : { tools: [] };
      return (this.catalogue = await readCatalogue(page, (text) => this.scrubber.clean(text)));
    });
  }

  /** Sends the call once. An error with which the server answers is a result like any other. */
  call(name: string, input: Record<string, unknown>, terms: Terms): Promise<Result> {
    const method = 'tools/call';
    return this.#over(terms, (wire) =>
      this.#ask(wire, method, (options) =>
        this.#client
          .request({ method, params: { name, arguments: input } }, Result, options)
          .catch((error: unknown) => {
            if (error instanceof McpError) return { content: [{ type: 'text', text: error.message }], isError: true };
            throw error;
          }),
      ),
    );
  }

  /** Tells the server to stop what it was asked and to forget the session. Never rejects. */
  async close(): Promise<void> {
    if (!this.#wire) return;
    const wire = new Wire({ ...this.#wire.terms, signal: AbortSignal.timeout(FAREWELL_MS) }, this.scrubber);
    this.#wire = wire;
    if (this.method === 'tools/call') this.#unanswered?.abort('The caller has stopped waiting');
    await this.#transport.terminateSession().catch(() => undefined);
    await this.#client.close();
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
      wire.end();
    }
  }

  async #ask<T>(wire: Wire, method: string, send: (options: RequestOptions) => Promise<T>): Promise<T> {
    this.method = method;
    this.#unanswered = new AbortController();
    const { signal } = this.#unanswered;
    const answer = await Promise.race([
      wire.broken,
      send({ signal, timeout: NEVER_MS, onresumptiontoken: (eventId) => wire.resumable(eventId) }),
    ]);
    this.#unanswered = undefined;
    return answer;
  }
}
