// Forwards one request from a sandbox to its server, and the response back to the sandbox.
import { once } from 'node:events';
import { request as send, type Agent, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { readStart } from '../outbound/body.ts';
import type { Header, Injection } from './injection.ts';
import { endToEnd, DeniedError, without } from './messages.ts';

/** A longer body gets no secrets and is forwarded as it is, since a changed body must be buffered to learn its length. */
const MAX_SEARCHED_BYTES = 1024 * 1024;

export interface ForwardOptions {
  origin: URL;
  target: string;
  injection: Injection;
  /** Whether the request uses TLS or stays on a private network, so that it may carry a secret. */
  confidential: boolean;
  agent: Agent;
}

async function sendRequest(request: IncomingMessage, options: ForwardOptions): Promise<IncomingMessage> {
  const { origin, target, injection, confidential, agent } = options;
  const chunked = request.headers['transfer-encoding'] !== undefined;
  const hasBody = chunked || request.headers['content-length'] !== undefined;
  const searched = hasBody && injection.readsBody;
  const read = searched ? await readStart(request.iterator({ destroyOnReturn: false }), MAX_SEARCHED_BYTES) : null;
  const body = read?.whole ? injection.body(read.bytes, request.headers['content-type']) : null;

  let headers: Header[] = [['Host', origin.host], ...injection.headers(endToEnd(request))];
  if (injection.isNeeded) headers = [...without(headers, /^accept-encoding$/i), ['Accept-Encoding', 'identity']];
  if (body) headers = [...without(headers, /^content-length$/i), ['Content-Length', String(body.length)]];
  else if (chunked) headers.push(['Transfer-Encoding', 'chunked']);
  else if (!hasBody && /^(POST|PUT|PATCH)$/.test(request.method ?? '')) headers.push(['Content-Length', '0']);
  if (injection.carriesSecret && !confidential) {
    const reason = `A secret is not sent to ${origin.host} over plain HTTP, where others could read it. Use https.`;
    throw new DeniedError({ cause: 'request', reason });
  }

  const outgoing = send({ agent, method: request.method, path: target, headers: headers.flat(), setHost: false });
  outgoing.on('error', () => undefined);
  if (body) {
    outgoing.end(body);
  } else {
    if (read) outgoing.write(read.bytes);
    request.pipe(outgoing);
    // A server may answer before it has read the whole body.
    outgoing.once('close', () => request.resume());
  }
  const closed = new AbortController();
  outgoing.once('close', () => closed.abort());
  const [reply] = (await once(outgoing, 'response', { signal: closed.signal })) as [IncomingMessage];
  return reply;
}

function decoders({ headers }: IncomingMessage): Transform[] {
  const encoding = headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (encoding === 'identity') return [];
  if (encoding === 'br') return [createBrotliDecompress()];
  if (['gzip', 'x-gzip', 'deflate'].includes(encoding)) return [createUnzip()];
  const reason = 'The response came in an encoding that cannot be searched for secrets, so it was withheld.';
  throw new DeniedError({ cause: 'unreachable', reason });
}

export async function forward(
  request: IncomingMessage,
  response: ServerResponse,
  options: ForwardOptions,
): Promise<void> {
  const reply = await sendRequest(request, options);
  const { statusCode = 502, statusMessage = '' } = reply;
  const scrubber = options.injection.scrubber();
  const bodiless = request.method === 'HEAD' || statusCode === 204 || statusCode === 304;
  const filters = scrubber.isEmpty || bodiless ? [] : [...decoders(reply), scrubber.stream()];
  const headers = filters.length > 0 ? without(endToEnd(reply), /^content-(length|encoding)$/i) : endToEnd(reply);
  const scrubbed = headers.flat().map((text) => scrubber.apply(text));
  response.writeHead(statusCode, scrubber.apply(statusMessage), scrubbed);
  if (!reply.complete) response.flushHeaders();
  await pipeline([reply, ...filters, response]);
}
