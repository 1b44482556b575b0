import { REFRESH_FAULTS, shorten, type ProbeResponse } from '#protocol';
import type { TokenSource } from './token-source.ts';
import { McpError, unreachable, type TokenScrubber } from './errors.ts';

const MAX_REQUESTS = 300;
/** Each event costs far more to read than its bytes suggest, and is read on the worker's one thread. */
const MAX_STREAM_LINES = 15_000;

/** The credentials and limits of one listing, call or probe. */
export interface McpRequestOptions {
  /** Must make the address check. */
  fetch: typeof fetch;
  bearer: TokenSource | null;
  signal: AbortSignal;
  /** The limit on all of the server's replies together. */
  maxBytes: number;
}

/** The request that awaits its answer. */
interface PendingRequest {
  id: unknown;
  /** The id of the event after which the server can resume its stream, if that closes. */
  resumeAfter: string | null;
}

const BROKE_OFF = 'broke off the connection before it answered';

function idOfRequest(body: unknown): unknown {
  const message = typeof body === 'string' ? (JSON.parse(body) as { id?: unknown; method?: string }) : {};
  // The SDK keeps the answer to `server/discover` to itself, so that one would always seem to be missing.
  return message.method && message.method !== 'server/discover' ? message.id : undefined;
}

/**
 * The HTTP traffic of one listing, call or probe. It adds what the SDK's transport lacks: a bound on replies, a bearer
 * token that is refreshed, and an error when a stream closes without its answer.
 */
export class HttpChannel {
  /** Rejects when no answer can come any more. */
  readonly broken: Promise<never>;
  readonly #ended = new AbortController();
  readonly #abort = (): void => this.#ended.abort(this.options.signal.reason);
  #pending: PendingRequest | null = null;
  #bytes = 0;
  #lines = 0;
  #requests = 0;

  constructor(
    readonly options: McpRequestOptions,
    private readonly scrubber: TokenScrubber,
  ) {
    const { signal } = this.#ended;
    this.broken = new Promise((_resolve, reject) =>
      signal.addEventListener('abort', () => reject(signal.reason as Error)),
    );
    this.broken.catch(() => undefined);
    if (options.signal.aborted) this.#abort();
    options.signal.addEventListener('abort', this.#abort);
  }

  end(): void {
    this.options.signal.removeEventListener('abort', this.#abort);
    this.#ended.abort();
  }

  /** Records an answer, and returns whether it belongs to the pending request. */
  answered(id: unknown): boolean {
    const awaited = this.#pending !== null && String(this.#pending.id) === String(id);
    if (awaited) this.#pending = null;
    return awaited;
  }

  resumable(eventId: string): void {
    if (this.#pending) this.#pending.resumeAfter = eventId;
  }

  async fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
    if (init.method === 'GET') return this.#resume(url, init);
    const id = idOfRequest(init.body);
    const pending = id === undefined ? null : (this.#pending = { id, resumeAfter: null });
    return this.#watch(await this.#send(url, init), pending);
  }

  /** A GET is sent only to resume the pending request's stream. No stream is held open for a server's own messages. */
  async #resume(url: string | URL, init: RequestInit): Promise<Response> {
    const pending = this.#pending;
    if (pending?.resumeAfter && pending.resumeAfter === new Headers(init.headers).get('last-event-id')) {
      pending.resumeAfter = null;
      const response = await this.#send(url, init).catch(() => null);
      if (response?.ok) return this.#watch(response, pending);
      this.#fail(BROKE_OFF);
    }
    return new Response(null, { status: 405 });
  }

  async #send(url: string | URL, init: RequestInit): Promise<Response> {
    const { bearer, fetch: send } = this.options;
    const { signal } = this.#ended;
    const attempt = (token: string | undefined): Promise<Response> => {
      if (++this.#requests > MAX_REQUESTS) this.#fail(`took more than ${MAX_REQUESTS} requests to answer`);
      const headers = new Headers(init.headers);
      if (token) headers.set('authorization', `Bearer ${token}`);
      this.scrubber.add(token ?? null);
      return send(url, { ...init, headers, signal }).catch((error: unknown) => {
        signal.throwIfAborted();
        throw unreachable(error);
      });
    };
    const token = await bearer?.token();
    let response = await attempt(token);
    if (response.status === 401 && bearer) {
      await bearer.refresh();
      const next = await bearer.token();
      if (next !== token) {
        await response.body?.cancel();
        response = await attempt(next);
      }
    }
    if (response.status >= 400) throw this.#httpError(await this.scrubber.capture(response));
    return response;
  }

  #httpError(response: ProbeResponse): McpError {
    const { status_code: status, body } = response;
    const said = body.trim() && `: ${shorten(body.replace(/\s+/g, ' ').trim(), 200)}`;
    if (status !== 401 && status !== 403)
      return new McpError(`answered ${status}${said}`, { unsent: status < 500 && status !== 408, response });
    const { credential, refreshed } = this.options.bearer ?? {};
    const tried = refreshed && refreshed.status !== 'succeeded' && credential?.auth.type === 'mcp_oauth';
    const advice = tried && refreshed.fault ? REFRESH_FAULTS[refreshed.fault] : 'Give the credential a new token';
    const message = credential
      ? `refused the credential ${credential.id} (${status}${said})${tried ? `, and ${refreshed.reason}` : ''}. ${advice}`
      : `wants a credential (${status}${said}). Put one for its URL in a vault, and name that in the session's vault_ids`;
    return new McpError(message, { unsent: true, unauthorised: true, response });
  }

  #watch(response: Response, pending: PendingRequest | null): Response {
    const { status, headers, body } = response;
    // The SDK follows a redirect within the server's origin, and refuses any other.
    if (!response.ok) return response;
    const settle = (): void => {
      // Yield first, so that the SDK has read everything that came before the end of the stream.
      setImmediate(() => pending && pending === this.#pending && !pending.resumeAfter && this.#fail(BROKE_OFF));
    };
    if (!body || status === 202) {
      settle();
      return response;
    }
    const excessOf = this.#meter(/^\s*text\/event-stream/i.test(headers.get('content-type') ?? ''));
    const reader = (body as ReadableStream<Uint8Array>).getReader();
    const counted = new ReadableStream<Uint8Array>({
      pull: async (controller) => {
        // An error would make the SDK drop what it has not read yet, which may be the answer.
        const { value } = await reader.read().catch(() => ({ value: undefined }));
        const excess = value && excessOf(value);
        if (excess) this.#fail(excess);
        else if (value) return controller.enqueue(value);
        controller.close();
        settle();
      },
      cancel: () => reader.cancel().catch(() => undefined),
    });
    return new Response(counted, { status, headers });
  }

  /** Returns a function that counts each chunk of one body, and names the limit that the body has passed, if any. */
  #meter(isStream: boolean): (chunk: Uint8Array) => string | null {
    const { maxBytes } = this.options;
    const decoder = new TextDecoder();
    let start = '';
    return (chunk) => {
      this.#bytes += chunk.length;
      if (this.#bytes > maxBytes) return `sent more than ${maxBytes} bytes (PADDOCK_MAX_MCP_REPLY_BYTES)`;
      if (isStream) {
        this.#lines += decoder.decode(chunk).match(/\r\n?|\n/g)?.length ?? 0;
        return this.#lines > MAX_STREAM_LINES ? `sent more than ${MAX_STREAM_LINES} lines of events` : null;
      }
      start ||= decoder.decode(chunk, { stream: true }).trimStart().charAt(0);
      return start === '[' ? 'answered one request with a batch' : null;
    };
  }

  #fail(message: string): void {
    this.#ended.abort(new McpError(message));
  }
}
