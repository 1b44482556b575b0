// A harness process reaches its model and Paddock's tools at the proxy's own address, with its own token.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { sendModelError, toRelayRequest } from '#models';
import { isObject, nestsDeeperThan, parseJson } from '#protocol';
import { BYTES_PER_TOKEN } from '#agent';
import type { HarnessProcess } from './process.ts';
import type { HeldRequest } from './event-queue.ts';

/** Each open request may hold a whole body in memory. */
const MAX_OPEN = 16;
const MAX_DEPTH = 200;

const open = new WeakMap<HarnessProcess, number>();
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function hasToken({ headers }: IncomingMessage, token: string): boolean {
  const given = [headers.authorization?.replace(/^Bearer /i, ''), headers['x-api-key'], headers['x-goog-api-key']];
  return given.some((value) => typeof value === 'string' && timingSafeEqual(digest(value), digest(token)));
}

async function readBody(request: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer | null> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request) if ((bytes += chunk.length) <= maxBytes) chunks.push(chunk);
  return bytes <= maxBytes ? Buffer.concat(chunks) : null;
}

export async function serveModelProxy(
  harness: HarnessProcess | undefined,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const refuse = (status: number, message: string): void => sendModelError(response, status, message);
  if (!harness || harness.closing || !hasToken(request, harness.token))
    return refuse(401, "This needs the token of the session's harness.");
  if (request.method !== 'POST') return refuse(405, 'Only POST is served here.');
  if ((open.get(harness) ?? 0) >= MAX_OPEN) return refuse(429, `A harness may have ${MAX_OPEN} requests open at once.`);
  open.set(harness, (open.get(harness) ?? 0) + 1);
  response.once('close', () => open.set(harness, (open.get(harness) ?? 1) - 1));

  const { model, settings } = harness.options;
  const bytes = await readBody(request, settings.PADDOCK_MAX_BODY_BYTES);
  if (!bytes)
    return refuse(413, `The request is over ${settings.PADDOCK_MAX_BODY_BYTES} bytes (PADDOCK_MAX_BODY_BYTES).`);
  const body = parseJson(bytes.toString());
  if (!isObject(body) || nestsDeeperThan(body, MAX_DEPTH))
    return refuse(400, 'The body must be a JSON object, uncompressed.');
  const path = request.url ?? '';
  if (path === '/mcp') return (await import('./tool-server.ts')).serveTools(harness, request, response, body);
  if (/(\/count_tokens|:countTokens)(\?|$)/.test(path)) {
    // An estimate, since asking the provider would be a request that no budget sees.
    const tokens = Math.ceil(bytes.length / BYTES_PER_TOKEN);
    return void response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ input_tokens: tokens, totalTokens: tokens }));
  }

  const vetted = toRelayRequest(model.type, model.id, { path, body, headers: request.headers });
  if ('refusal' in vetted) return refuse(vetted.status, vetted.refusal);
  const held: HeldRequest = { kind: 'model_request', request: vetted, bytes: bytes.length, response };
  response.once('close', () => harness.queue.remove(held));
  harness.post(held);
}
