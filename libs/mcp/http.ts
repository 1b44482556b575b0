import { REFRESH_FAULTS, shorten, type ProbeResponse } from '#protocol';
import type { Bearer } from './bearer.ts';
import { McpFailure, unreachable, type Scrubber } from './failure.ts';

const MAX_REQUESTS = 300;
/** Each event costs far more to read than its bytes suggest, and is read on the worker's one thread. */
const MAX_STREAM_LINES = 15_000;

/** What one listing, call or probe may use. */
export interface Terms {
  /** Makes the address check. */
  fetch: typeof fetch;
  bearer: Bearer | null;
  signal: AbortSignal;
  /** Of all the server's replies together. */
  maxBytes: number;
}

/** The request that awaits its answer. */
interface Question {
  id: unknown;
  /** The event after which the server has offered to go on, should its stream close. */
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
 * token that is refreshed, and word of a stream that closed without its answer.
 */
export class Wire {
  /** Rejects when no answer can come any more. */
  readonly broken: Promise<never>;
  readonly #ended = new AbortController();
  readonly #abort = (): void => this.#ended.abort(this.terms.signal.reason);
  #question: Question | null = null;
  #bytes = 0;
  #lines = 0;
  #requests = 0;

  constructor(
    readonly terms: Terms,
    private readonly scrubber: Scrubber,
  ) {
    const { signal } = this.#ended;
    this.broken = new Promise((_resolve, reject) =>
      signal.addEventListener('abort', () => reject(signal.reason as Error)),
    );
    this.broken.catch(() => undefined);
    if (terms.signal.aborted) this.#abort();
    terms.signal.addEventListener('abort', this.#abort);
  }

  end(): void {
    this.terms.signal.removeEventListener('abort', this.#abort);
    this.#ended.abort();
  }

  /** Takes note of an answer, and says whether it is the one that was awaited. */
  answered(id: unknown): boolean {
    const awaited = this.#question !== null && String(this.#question.id) === String(id);
    if (awaited) this.#question = null;
    return awaited;
  }

  resumable(eventId: string): void {
    if (this.#question) this.#question.resumeAfter = eventId;
  }

  async fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
    if (init.method === 'GET') return this.#resume(url, init);
    const id = idOfRequest(init.body);
    const question = id === undefined ? null : (this.#question = { id, resumeAfter: null });
    return this.#watch(await this.#send(url, init), question);
  }

  /** Only to fetch an answer that is owed. No stream is held open for a server's own messages. */
  async #resume(url: string | URL, init: RequestInit): Promise<Response> {
    const question = this.#question;
    if (question?.resumeAfter && question.resumeAfter === new Headers(init.headers).get('last-event-id')) {
      question.resumeAfter = null;
      const response = await this.#send(url, init).catch(() => null);
      if (response?.ok) return this.#watch(response, question);
      this.#fail(BROKE_OFF);
    }
    return new Response(null, { status: 405 });
  }

  async #send(url: string | URL, init: RequestInit): Promise<Response> {
    const { bearer, fetch: send } = this.terms;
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
    if (response.status >= 400) throw this.#refusal(await this.scrubber.capture(response));
    return response;
  }

  #refusal(response: ProbeResponse): McpFailure {
    const { status_code: status, body } = response;
    const said = body.trim() && `: ${shorten(body.replace(/\s+/g, ' ').trim(), 200)}`;
    if (status !== 401 && status !== 403)
      return new McpFailure(`answered ${status}${said}`, { unsent: status < 500 && status !== 408, response });
    const { credential, refreshed } = this.terms.bearer ?? {};
    const tried = refreshed && refreshed.status !== 'succeeded' && credential?.auth.type === 'mcp_oauth';
    const advice = tried && refreshed.fault ? REFRESH_FAULTS[refreshed.fault] : 'Give the credential a new token';
    const message = credential
      ? `refused the credential ${credential.id} (${status}${said})${tried ? `, and ${refreshed.reason}` : ''}. ${advice}`
      : `wants a credential (${status}${said}). Put one for its URL in a vault, and name that in the session's vault_ids`;
    return new McpFailure(message, { unsent: true, unauthorised: true, response });
  }

  #watch(response: Response, question: Question | null): Response {
    const { status, headers, body } = response;
    // The SDK follows a redirect within the server's origin, and refuses any other.
    if (!response.ok) return response;
    const settle = (): void => {
      // By then the SDK has read all that came before the end.
      setImmediate(() => question && question === this.#question && !question.resumeAfter && this.#fail(BROKE_OFF));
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

  /** Takes each chunk of one body, and says which bound it has passed. */
  #meter(isStream: boolean): (chunk: Uint8Array) => string | null {
    const { maxBytes } = this.terms;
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
    this.#ended.abort(new McpFailure(message));
  }
}
