// One request of a sandbox's, passed on to its server, and the response passed back.
import { once } from 'node:events';
import { request as send, type Agent, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Header, Injection } from './injection.ts';
import { endToEnd, Refused, without } from './messages.ts';

/** A longer body is passed on as it is, since the length of a changed one must be known before it is sent. */
const MAX_SEARCHED_BYTES = 1024 * 1024;

export interface Passage {
  origin: URL;
  target: string;
  injection: Injection;
  /** Whether nobody on the way can read the request. */
  confidential: boolean;
  agent: Agent;
}

/** The whole body, or its first bytes if it is long. */
async function readStart(request: IncomingMessage): Promise<{ start: Buffer; whole: boolean }> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_SEARCHED_BYTES) break;
  }
  return { start: Buffer.concat(chunks), whole: size <= MAX_SEARCHED_BYTES };
}

async function ask(request: IncomingMessage, passage: Passage): Promise<IncomingMessage> {
  const { origin, target, injection, confidential, agent } = passage;
  const chunked = request.headers['transfer-encoding'] !== undefined;
  const hasBody = chunked || request.headers['content-length'] !== undefined;
  const read = hasBody && injection.readsBody ? await readStart(request) : null;
  const body = read?.whole ? injection.body(read.start, request.headers['content-type']) : null;

  let headers: Header[] = [['Host', origin.host], ...injection.headers(endToEnd(request))];
  if (injection.isNeeded) headers = [...without(headers, /^accept-encoding$/i), ['Accept-Encoding', 'identity']];
  if (body) headers = [...without(headers, /^content-length$/i), ['Content-Length', String(body.length)]];
  else if (chunked) headers.push(['Transfer-Encoding', 'chunked']);
  else if (!hasBody && /^(POST|PUT|PATCH)$/.test(request.method ?? '')) headers.push(['Content-Length', '0']);
  if (injection.carriesSecret && !confidential) {
    const reason = `A secret is not sent to ${origin.host} over plain HTTP, where others could read it. Use https.`;
    throw new Refused({ cause: 'request', reason });
  }

  const outgoing = send({ agent, method: request.method, path: target, headers: headers.flat(), setHost: false });
  outgoing.on('error', () => undefined);
  if (body) {
    outgoing.end(body);
  } else {
    if (read) outgoing.write(read.start);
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
  throw new Refused({ cause: 'unreachable', reason });
}

export async function forward(request: IncomingMessage, response: ServerResponse, passage: Passage): Promise<void> {
  const reply = await ask(request, passage);
  const { statusCode = 502, statusMessage = '' } = reply;
  const scrubber = passage.injection.scrubber();
  const bodiless = request.method === 'HEAD' || statusCode === 204 || statusCode === 304;
  const filters = scrubber.isEmpty || bodiless ? [] : [...decoders(reply), scrubber.stream()];
  const headers = filters.length > 0 ? without(endToEnd(reply), /^content-(length|encoding)$/i) : endToEnd(reply);
  const scrubbed = headers.flat().map((text) => scrubber.apply(text));
  response.writeHead(statusCode, scrubber.apply(statusMessage), scrubbed);
  if (!reply.complete) response.flushHeaders();
  await pipeline([reply, ...filters, response]);
}
