import {
  Client,
  ProtocolError,
  type JSONRPCMessage,
  type RequestOptions,
  type Transport,
  type VersionNegotiationMode,
} from '@modelcontextprotocol/client';
import type { z } from 'zod';
import { readCatalog, ToolPage, type ListedTool, type ToolCatalog } from './catalog.ts';
import { McpError, TokenScrubber } from './errors.ts';
import type { McpRequestOptions } from './http.ts';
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
import { StdioProcess, type StdioProgram } from './stdio-process.ts';

type Limits = Pick<McpRequestOptions, 'signal' | 'maxBytes'>;
type Send<T> = (sdkOptions: RequestOptions) => Promise<T>;

/** An MCP session with a process of its own. It takes one listing or call at a time. */
export class StdioConnection implements McpSession {
  /** The process is given placeholders only, so this has nothing to remove. */
  readonly scrubber = new TokenScrubber();
  catalog: ToolCatalog | null = null;
  readonly #process: StdioProcess;
  #client: Client | undefined;
  /** The last request, and its result as the server sent it. */
  #last: { id?: unknown; method: string; result?: unknown } = { method: 'initialize' };
  #isCalling = false;

  constructor(program: StdioProgram) {
    this.#process = new StdioProcess(program);
  }

  get diagnosis(): string {
    return this.#process.diagnosis;
  }

  isSafeToRepeat(): boolean {
    return !this.#isCalling;
  }

  list(limits: Limits): Promise<ToolCatalog> {
    return this.#exchange(limits, async (sdkOptions) => {
      const client = (this.#client ??= await this.#negotiate(sdkOptions));
      const page = async (cursor: string | undefined): Promise<ToolPage> =>
        client.getServerCapabilities()?.tools
          ? this.#read(ToolPage, client.request({ method: 'tools/list', params: { cursor } }, ToolPage, sdkOptions))
          : { tools: [] };
      return (this.catalog = await readCatalog(page, (text) => text));
    });
  }

  async call(name: string, { inputSchema }: ListedTool, input: Record<string, unknown>, limits: Limits) {
    const result = await this.#exchange(limits, (sdkOptions) => {
      if (!this.#client) throw new Error('Nothing has been listed yet');
      this.#isCalling = true;
      const options = { ...sdkOptions, toolDefinition: { name, inputSchema } };
      return this.#read(McpCallResult, this.#client.callTool({ name, arguments: input }, options)).catch(
        (error: unknown) => {
          if (error instanceof ProtocolError) return resultOfError(error);
          throw error;
        },
      );
    });
    this.#isCalling = false;
    return result;
  }

  async close(): Promise<void> {
    this.#process.stop('was stopped');
  }

  /** The handshake comes first, as over HTTP. An older server may exit on a method that it does not know. */
  async #negotiate(sdkOptions: RequestOptions): Promise<Client> {
    try {
      return await this.#connect('legacy', sdkOptions);
    } catch (refusal) {
      if (!(refusal instanceof ProtocolError)) throw refusal;
      return this.#connect({ pin: STATELESS_REVISION }, sdkOptions).catch(() => Promise.reject(refusal));
    }
  }

  async #connect(mode: VersionNegotiationMode, sdkOptions: RequestOptions): Promise<Client> {
    const transport: Transport = {
      start: async () => undefined,
      // The process outlives a handshake that has failed, since the other kind is tried next.
      close: async () => transport.onclose?.(),
      send: async (message) => {
        if ('method' in message && 'id' in message) this.#last = { id: message.id, method: message.method };
        this.#process.send(message);
      },
    };
    this.#process.ended.addEventListener('abort', () => void transport.close());
    this.#process.onMessage = (message) => {
      if ('result' in message && message.id === this.#last.id) this.#last.result ??= message.result;
      try {
        // The SDK checks which kind of message it is, and reports one of no kind to an error handler that it lacks.
        transport.onmessage?.(message as JSONRPCMessage);
      } catch (error) {
        this.#process.stop(unusableAnswer(this.#last.method, error, this.scrubber).message);
      }
    };
    const client = new Client(CLIENT_INFO, { versionNegotiation: { mode } });
    await client.connect(transport, sdkOptions);
    return client;
  }

  async #read<T>(shape: z.ZodType<T>, request: Promise<unknown>): Promise<T> {
    await request.catch(ignoreInvalidResult);
    return shape.parse(this.#last.result);
  }

  async #exchange<T>({ signal, maxBytes }: Limits, work: Send<T>): Promise<T> {
    const { ended } = this.#process;
    // Not every request of the SDK heeds a signal, but all of them end with the transport.
    const stop = (): void => void this.close();
    signal.addEventListener('abort', stop);
    try {
      signal.throwIfAborted();
      ended.throwIfAborted();
      this.#process.allow(maxBytes);
      return await work({ timeout: NEVER_MS });
    } catch (error) {
      signal.throwIfAborted();
      const cause: unknown = ended.aborted ? ended.reason : error;
      const message =
        cause instanceof McpError
          ? cause.message
          : unusableAnswer(this.#last.method, cause, this.scrubber).message + this.diagnosis;
      throw new McpError(message, { unsent: !this.#isCalling });
    } finally {
      signal.removeEventListener('abort', stop);
      this.#process.allow(maxBytes);
    }
  }
}
