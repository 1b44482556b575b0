import { at, parseJson } from '#protocol';
import { Authorized, type Access } from './authorized.ts';
import { merged, readStart } from './body.ts';
import { Failure, failureOf, httpFailure } from '../providers/failure.ts';
import type { Route } from '../providers/route.ts';

export interface Connection extends Access {
  /** How long the provider may take to begin its reply. */
  firstByteMs: number;
  /** How long it may then be silent. */
  idleMs: number;
}

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_STREAM_MB = 64;
const MAX_STREAM_HOURS = 2;

/** The HTTP side of one request: it bounds time and size, and keeps the real reason for a failure, which SDKs wrap. */
export class Exchange {
  failure: Failure | null = null;
  sent = false;
  readonly #connection: Connection;
  readonly #authorized: Authorized;
  readonly #stop = new AbortController();
  readonly #deadline = performance.now() + MAX_STREAM_HOURS * 3_600_000;
  #timer: NodeJS.Timeout | undefined;
  #bytes = 0;

  constructor(
    route: Route,
    connection: Connection,
    private readonly streamed = true,
  ) {
    this.#connection = connection;
    this.#authorized = new Authorized(route, connection);
  }

  /** What no message may hold. */
  get secrets(): readonly string[] {
    return this.#authorized.secrets;
  }

  /** Every SDK posts a string of JSON to a URL in a string. */
  readonly fetch: typeof fetch = async (input, init) => {
    const { extraBody, firstByteMs } = this.#connection;
    const given = init?.body;
    if (typeof input !== 'string' || typeof given !== 'string') throw new TypeError('A model request must be text');
    const body = extraBody ? JSON.stringify(merged(JSON.parse(given), extraBody)) : given;
    this.sent = true;
    this.#allow(firstByteMs, `it did not begin to answer within ${firstByteMs / 1000} s`);
    try {
      const response = await this.#authorized.fetch(input, {
        method: 'POST',
        headers: init?.headers,
        body,
        signal: this.#stop.signal,
      });
      const wrongType = this.streamed ? /html|application\/json/ : /html/;
      if (!response.ok || !response.body || wrongType.test(response.headers.get('content-type') ?? '')) {
        throw await notAStream(response);
      }
      return new Response(this.#watched(response.body), { headers: [...response.headers] });
    } catch (error) {
      this.failure ??= failureOf(error);
      throw error;
    }
  };

  /** Drops the connection, unless its reply was read to the end. */
  readonly close = (): void => {
    clearTimeout(this.#timer);
    this.#stop.abort();
  };

  #watched(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const { idleMs } = this.#connection;
    const reader = body.getReader();
    return new ReadableStream({
      // A break ends the stream and does not fail it, so that the events before the break are still read.
      pull: async (output) => {
        const chunk = await reader.read().catch((error: unknown) => {
          this.failure ??= failureOf(error);
        });
        if (!chunk || chunk.done) return output.close();
        this.#bytes += chunk.value.length;
        this.#allow(idleMs, `it fell silent for ${idleMs / 1000} s`);
        if (this.#bytes > MAX_STREAM_MB * 2 ** 20) this.#giveUp(`its stream grew past ${MAX_STREAM_MB} MB`);
        if (performance.now() > this.#deadline) this.#giveUp(`its stream lasted over ${MAX_STREAM_HOURS} hours`);
        output.enqueue(chunk.value);
      },
    });
  }

  #allow(milliseconds: number, otherwise: string): void {
    clearTimeout(this.#timer);
    if (!this.#stop.signal.aborted) this.#timer = setTimeout(() => this.#giveUp(otherwise), milliseconds);
  }

  #giveUp(reason: string): void {
    this.failure ??= new Failure('unavailable', reason);
    this.close();
  }
}

async function notAStream(response: Response): Promise<Failure> {
  const text = await readStart(response, MAX_ERROR_BYTES);
  if (!response.ok || at(parseJson(text), 'error')) return httpFailure(response.status, response.headers, text);
  const type = response.headers.get('content-type') ?? 'nothing';
  return new Failure('misconfigured', `it answered with ${type} and not with an event stream`, response.status);
}
