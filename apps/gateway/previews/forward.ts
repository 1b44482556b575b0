import { request as send, type Agent, type IncomingMessage, type ServerResponse } from 'node:http';
import { pipeline, type Duplex } from 'node:stream';
import { headOf, type Header } from '#egress';
import { headersForApp, headersForBrowser, type Translation } from './headers.ts';
import { noAnswer, PreviewError, sendPage } from './pages.ts';

const UPGRADE: Header[] = [
  ['Connection', 'Upgrade'],
  ['Upgrade', 'websocket'],
];
const REPEATABLE = ['GET', 'HEAD', 'OPTIONS'];

export interface Exchange {
  request: IncomingMessage;
  /** It closes when the client's connection does, also after an upgrade. */
  response: ServerResponse;
  /** The client's connection, if it asks for a WebSocket. */
  upgrading?: Duplex;
}

interface App {
  agent: Agent;
  /** Breaks off the request, also while it waits for a connection. */
  signal: AbortSignal;
  translation: Translation;
}

const isChunked = ({ headers }: IncomingMessage): boolean => headers['transfer-encoding'] !== undefined;

export const hasBody = (request: IncomingMessage): boolean =>
  isChunked(request) || Number(request.headers['content-length']) > 0;

/** Each side is closed once it has been given all that the other sent. */
function join(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.pipe(to);
    from.once('close', () => from.readableEnded || to.destroy());
    to.once('finish', () => to.destroy());
  }
}

/** Passes a request to the app, and its answer back, each no faster than the other side reads. */
export function forward(exchange: Exchange, app: App): void {
  const { agent, signal, translation } = app;
  const { request, response, upgrading } = exchange;
  const { method = 'GET', url: path } = request;
  const headers = headersForApp(request, translation);
  if (upgrading) headers.push(...UPGRADE);
  if (isChunked(request)) headers.push(['Transfer-Encoding', 'chunked']);

  const upstream = send({ agent, signal, method, path, headers: headers.flat(), setHost: false });
  let isAnswered = false;
  response.once('close', () => upstream.destroy());
  upstream.on('response', (reply) => {
    isAnswered = true;
    const status = reply.statusCode ?? 0;
    if (status < 200) {
      upstream.destroy();
      return sendPage(response, noAnswer(translation.port));
    }
    response.writeHead(status, headersForBrowser(reply, translation).flat());
    // An event stream may send its first event much later.
    if (reply.headers['content-length'] === undefined) response.flushHeaders();
    pipeline(reply, response, () => undefined);
  });
  upstream.on('upgrade', (reply, socket, head) => {
    if (!upgrading) return void socket.destroy();
    isAnswered = true;
    upgrading.write(headOf('HTTP/1.1 101 Switching Protocols', [...headersForBrowser(reply, translation), ...UPGRADE]));
    upgrading.write(head);
    join(upgrading, socket);
  });

  let failure: unknown;
  upstream.on('error', (error) => (failure = error));
  upstream.on('close', () => {
    // The rest of a body that the app will not read must not block the client's connection.
    request.resume();
    if (isAnswered || response.destroyed || signal.aborted) return;
    if (failure instanceof PreviewError) return sendPage(response, failure);
    // The app may have closed an idle connection just as this request was sent on it.
    if (upstream.reusedSocket && !hasBody(request) && REPEATABLE.includes(method)) return forward(exchange, app);
    sendPage(response, noAnswer(translation.port));
  });
  if (hasBody(request)) request.pipe(upstream);
  else upstream.end();
}
