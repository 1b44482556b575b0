import { readStart } from '#egress';
import type { Attempt } from '#agent';
import { at, isObject, parseJson } from '#protocol';
import { ProviderClient, type ProviderAccess } from './client.ts';
import { limitIn } from '../providers/causes.ts';
import { explain, ProviderError, toProviderError, httpError } from '../providers/errors.ts';
import type { ProviderConfig, ModelRoute } from '../providers/route.ts';

export interface ProviderConnection extends ProviderAccess {
  /** How long the provider may take to begin its reply. */
  firstByteMs: number;
  /** How long the provider may be silent once it has begun. */
  idleMs: number;
}

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_STREAM_MB = 64;
const MAX_STREAM_HOURS = 2;

/** The HTTP side of one model request. It limits time and size, and keeps the real cause of a failure, which SDKs wrap. */
export class ProviderRequest {
  failure: ProviderError | null = null;
  sent = false;
  readonly #client: ProviderClient;
  readonly #stop = new AbortController();
  readonly #deadline = performance.now() + MAX_STREAM_HOURS * 3_600_000;
  #timer: NodeJS.Timeout | undefined;
  #bytes = 0;

  constructor(
    private readonly model: { provider: ProviderConfig; route: ModelRoute },
    private readonly connection: ProviderConnection,
    private readonly signal: AbortSignal,
    private readonly streamed = true,
  ) {
    this.#client = new ProviderClient(model.route, connection);
    signal.addEventListener('abort', this.close);
  }

  /** Turns an error into the failed attempt that the agent loop gets, with the provider's secrets scrubbed. */
  failed(failure: ProviderError): Extract<Attempt, { kind: 'failed' }> {
    const { cause, retryAfterMs } = failure;
    const limit = limitIn(cause, failure.message);
    const message = explain(failure, this.model.provider.name, this.#client.secrets);
    const hints = { ...(retryAfterMs !== undefined && { retryAfterMs }), ...(limit !== undefined && { limit }) };
    return { kind: 'failed', cause, message, ...hints, usage: null };
  }

  /** The `fetch` for the SDKs, which all pass the URL and the JSON body as strings. */
  readonly fetch: typeof fetch = async (input, init) => {
    const { extraBody, firstByteMs } = this.connection;
    const given = init?.body;
    if (typeof input !== 'string' || typeof given !== 'string') throw new TypeError('A model request must be text');
    const body = extraBody ? JSON.stringify(mergePatch(JSON.parse(given), extraBody)) : given;
    this.sent = true;
    this.#setTimer(firstByteMs, `it did not begin to answer within ${firstByteMs / 1000} s`);
    try {
      const response = await this.#client.fetch(input, {
        method: 'POST',
        headers: init?.headers,
        body,
        signal: this.#stop.signal,
      });
      const wrongType = this.streamed ? /html|application\/json/ : /html/;
      if (!response.ok || !response.body || wrongType.test(response.headers.get('content-type') ?? '')) {
        throw await notAStream(response);
      }
      return new Response(this.#bounded(response.body), { headers: [...response.headers] });
    } catch (error) {
      this.failure ??= toProviderError(error);
      throw error;
    }
  };

  /** Drops the connection, unless its reply was read to the end. */
  readonly close = (): void => {
    this.signal.removeEventListener('abort', this.close);
    clearTimeout(this.#timer);
    this.#stop.abort();
  };

  #bounded(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const { idleMs } = this.connection;
    const reader = body.getReader();
    return new ReadableStream({
      // A broken connection closes the stream without an error, so that the events that arrived are still read.
      pull: async (output) => {
        const chunk = await reader.read().catch((error: unknown) => {
          this.failure ??= toProviderError(error);
        });
        if (!chunk || chunk.done) return output.close();
        this.#bytes += chunk.value.length;
        this.#setTimer(idleMs, `it fell silent for ${idleMs / 1000} s`);
        if (this.#bytes > MAX_STREAM_MB * 2 ** 20) this.#fail(`its stream grew past ${MAX_STREAM_MB} MB`);
        if (performance.now() > this.#deadline) this.#fail(`its stream lasted over ${MAX_STREAM_HOURS} hours`);
        output.enqueue(chunk.value);
      },
    });
  }

  #setTimer(milliseconds: number, reason: string): void {
    clearTimeout(this.#timer);
    if (!this.#stop.signal.aborted) this.#timer = setTimeout(() => this.#fail(reason), milliseconds);
  }

  #fail(reason: string): void {
    this.failure ??= new ProviderError('unavailable', reason);
    this.close();
  }
}

async function notAStream(response: Response): Promise<ProviderError> {
  const text = (await readStart(response.body, MAX_ERROR_BYTES)).bytes.toString();
  if (!response.ok || at(parseJson(text), 'error')) return httpError(response.status, response.headers, text);
  const type = response.headers.get('content-type') ?? 'nothing';
  return new ProviderError('misconfigured', `it answered with ${type} and not with an event stream`, response.status);
}

/** A JSON merge patch (RFC 7386): objects are merged, a null removes a field, and anything else replaces it. */
function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const fields = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name);
    else fields.set(name, mergePatch(fields.get(name), value));
  }
  return Object.fromEntries(fields);
}
