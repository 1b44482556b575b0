import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { api, ErrorReply, type Api, type ReplyOf, type Route } from '#protocol';

export interface Sent {
  params?: Record<string, string>;
  query?: Record<string, string | number | boolean>;
  /** A string, bytes or a form go as they are, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Plain HTTP with one key. It validates nothing that it sends, so that tests can send anything. */
export class Http {
  constructor(
    readonly url: string,
    readonly key: string | null,
  ) {}

  at(url: string): Http {
    return new Http(url, this.key);
  }

  private prepare(name: keyof Api, { params = {}, query = {}, body, headers }: Sent) {
    const { method, path }: Route = api[name];
    const url = new URL(
      path.replace(/:(\w+)/g, (_whole, key: string) => encodeURIComponent(params[key] ?? '')),
      this.url,
    );
    for (const [key, value] of Object.entries(query)) url.searchParams.set(key, String(value));
    const raw =
      body === undefined || typeof body === 'string' || body instanceof Uint8Array || body instanceof FormData;
    const always = { ...(this.key && { 'x-api-key': this.key }), ...(!raw && { 'content-type': 'application/json' }) };
    return { url, method, headers: { ...always, ...headers }, body: raw ? body : JSON.stringify(body) };
  }

  fetch(name: keyof Api, sent: Sent = {}): Promise<Response> {
    const { url, ...init } = this.prepare(name, sent);
    return fetch(url, { ...init, signal: sent.signal });
  }

  /** Returns only the status. For thousands of requests, `fetch` would take as much CPU as the gateway. It sends no forms. */
  async status(name: keyof Api, sent: Sent): Promise<number | undefined> {
    const { url, body, ...options } = this.prepare(name, sent);
    const [response] = (await once(request(url, options).end(body), 'response')) as [IncomingMessage];
    if (response.headers['content-length']) await once(response.resume(), 'end');
    else response.destroy();
    return response.statusCode;
  }

  /** Sends a request that must succeed, and returns the reply, which must have the shape that the route declares. */
  async call<Name extends keyof Api>(name: Name, sent?: Sent): Promise<ReplyOf<Api[Name]>> {
    const response = await this.fetch(name, sent);
    const text = await response.text();
    if (!response.ok) throw new Error(`${name} answered ${response.status}: ${text}`);
    const { reply }: Route = api[name];
    const body: unknown = JSON.parse(text);
    reply.parse(body);
    return body as ReplyOf<Api[Name]>;
  }

  /** Sends a request that must fail, and returns the API error. */
  async refusal(name: keyof Api, sent?: Sent) {
    const response = await this.fetch(name, sent);
    if (response.ok) {
      await response.body?.cancel();
      throw new Error(`${name} was not refused`);
    }
    const { error } = ErrorReply.parse(await response.json());
    return {
      status: response.status,
      code: error.details.error_code,
      message: error.message,
      details: error.details,
      headers: response.headers,
    };
  }
}

/** The frames of a stream of server-sent events. */
export async function* sseFrames(
  response: Response,
): AsyncGenerator<{ id: string | undefined; event: string | undefined; data: unknown }> {
  if (!response.ok || !response.body)
    throw new Error(`The stream answered ${response.status}: ${await response.text()}`);
  let rest = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (rest + text).split('\n\n');
    rest = frames.pop() ?? '';
    for (const frame of frames) {
      const field = (name: string) =>
        frame
          .split('\n')
          .find((line) => line.startsWith(`${name}: `))
          ?.slice(name.length + 2);
      yield { id: field('id'), event: field('event'), data: JSON.parse(field('data') ?? 'null') };
    }
  }
}
