import { createHmac, randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Price, ProviderType } from '#protocol';
import { anthropic } from './anthropic.ts';
import { chat } from './chat.ts';
import type { Format, Sign } from './format.ts';
import { google } from './google.ts';
import { play, sendError } from './play.ts';
import { piecesOf, type Reply } from './replies.ts';
import { demand, parseObject, Refusal, type SeenRequest } from './request.ts';
import { responses } from './responses.ts';
import { checkConversation, inputTokensOf, isWellFormed } from './rules.ts';

export const MODEL_ID = 'scripted-1';
export const MODEL_PRICE = { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 } satisfies Price;

const FORMATS: Record<ProviderType, Format> = { anthropic, openai: responses, google, openai_compatible: chat };
const ROUTES: [RegExp, ProviderType][] = [
  [/^\/v1\/messages$/, 'anthropic'],
  [/^\/v1\/responses$/, 'openai'],
  [/^\/v1beta\/models\/.+:streamGenerateContent$/, 'google'],
  [/^\/v1\/chat\/completions$/, 'openai_compatible'],
];

export interface Rejection {
  format: ProviderType;
  status: number;
  message: string;
}

export type Responder = (request: SeenRequest) => Reply | Promise<Reply>;

/** A model server on loopback. It speaks all four formats, refuses what real providers refuse, and follows a script. */
export class ScriptedModel {
  readonly apiKey = `sk-scripted-${randomBytes(12).toString('hex')}`;
  /** The requests that passed the checks, oldest first. */
  readonly requests: SeenRequest[] = [];
  /** What the server refused of its own accord. A scripted `httpError` is not among them. */
  readonly rejections: Rejection[] = [];
  /** A request of more tokens is refused. It can be changed at any time, and `reset` restores it. */
  contextWindow: number;
  /** False holds a request only to its own format's rules: an agent program keeps to one provider. `reset` restores it. */
  portable = true;
  readonly #firstContextWindow: number;
  readonly #server = createServer(
    { keepAliveTimeout: 60_000 },
    (request, response) => void this.#serve(request, response),
  );
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #secret = randomBytes(16);
  #replies: Reply[] = [];
  #responder: Responder | null = null;
  #port = 0;

  private constructor(contextWindow: number) {
    this.contextWindow = contextWindow;
    this.#firstContextWindow = contextWindow;
  }

  static async start({ contextWindow = 200_000, port = 0 } = {}): Promise<ScriptedModel> {
    const model = new ScriptedModel(contextWindow);
    await once(model.#server.listen(port, '127.0.0.1'), 'listening');
    model.#port = (model.#server.address() as AddressInfo).port;
    return model;
  }

  /** The entry that PADDOCK_PRIVATE_HOSTS needs. */
  get host(): string {
    return `127.0.0.1:${this.#port}`;
  }

  get url(): string {
    return `http://${this.host}`;
  }

  /** A body for POST /v1/providers. The server itself answers to any model id. */
  provider(type: ProviderType, name: string = type) {
    const models = [{ id: MODEL_ID, context_window: this.contextWindow, price: MODEL_PRICE }];
    return { name, type, base_url: this.url, api_key: this.apiKey, models };
  }

  /** Queues one reply for each coming request. */
  script(...replies: Reply[]): void {
    this.#replies.push(...replies);
  }

  /** Answers whenever the queue is empty. */
  respond(responder: Responder): void {
    this.#responder = responder;
  }

  /** The first request to arrive after this call, so call it before whatever causes the request. */
  nextRequest(): Promise<SeenRequest> {
    return new Promise((resolve) => this.#arrivals.once('request', resolve));
  }

  /** `requests[index]`, now or once it has arrived. */
  async requestAt(index: number): Promise<SeenRequest> {
    for (;;) {
      const request = this.requests[index];
      if (request) return request;
      await this.nextRequest();
    }
  }

  /** Forgets the script and all that was seen. Signatures stay valid. */
  reset(): void {
    this.#replies = [];
    this.#responder = null;
    this.requests.length = 0;
    this.rejections.length = 0;
    this.portable = true;
    this.contextWindow = this.#firstContextWindow;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  readonly #sign: Sign = (model, content) =>
    createHmac('sha256', this.#secret).update(`${model}\n${content}`).digest('base64');

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = ''] = (incoming.url ?? '').split('?');
    const routed = ROUTES.find(([pattern]) => pattern.test(path))?.[1];
    const type =
      routed ??
      (path.startsWith('/v1beta/') ? 'google' : incoming.headers['anthropic-version'] ? 'anthropic' : 'openai');
    const format = FORMATS[type];
    const closed = new Promise<void>((resolve) => response.once('close', resolve));
    try {
      const text = await bodyOf(incoming);
      const arrivedAt = performance.now();
      const key = format.keyOf(incoming.headers);
      if (key !== this.apiKey) {
        const { message, status, code } = format.wrongKey(typeof key === 'string' ? key : '');
        throw new Refusal(message, status, code);
      }
      if (incoming.method === 'GET' && /^\/v1(beta)?\/models$/.test(path)) {
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(format.listing(MODEL_ID)));
        return;
      }
      if (incoming.method !== 'POST' || !routed) throw new Refusal(`Not found: ${incoming.method} ${path}`, 404);

      const request = { format: type, headers: incoming.headers, arrivedAt, closed, ...this.#read(text, format, path) };
      this.requests.push(request);
      this.#arrivals.emit('request', request);
      const reply = this.#replies.shift() ?? (await this.#responder?.(request));
      demand(reply, `THE SCRIPT RAN OUT: no reply is left for request ${this.requests.length}.`);
      await play(piecesOf(reply), request, format, this.#sign, response);
    } catch (error) {
      // A client that is killed while it sends has done nothing wrong.
      if (!incoming.complete) return;
      const refusal = error instanceof Refusal ? error : new Refusal(`THE SCRIPT THREW: ${String(error)}`);
      this.rejections.push({ format: type, status: refusal.status, message: refusal.message });
      if (response.headersSent) response.destroy();
      else sendError(response, format, refusal);
    }
  }

  #read(text: string, format: Format, path: string) {
    const body = parseObject(text);
    demand(body, 'The request body is not valid JSON.');
    demand(
      !/\\ud[89a-f]/i.test(text) || isWellFormed(body),
      'The request body is not valid JSON: no low surrogate in string',
    );
    demand(format === google || body.stream === true, 'stream: this server only streams');
    const conversation = format.read(body, this.#sign, path);
    if (this.portable) checkConversation(conversation);
    const inputTokens = inputTokensOf(conversation);
    if (inputTokens > this.contextWindow) {
      const { message, code } = format.overflow(inputTokens, this.contextWindow);
      throw new Refusal(message, 400, code);
    }
    return { ...conversation, inputTokens, body };
  }
}

async function bodyOf(incoming: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of incoming) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}
