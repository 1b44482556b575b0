import type { ServerResponse } from 'node:http';
import type { Attempt, Usage } from '#agent';
import type { ApiFormat } from '#protocol';
import type { ServedModel } from '../catalog/catalog.ts';
import { ProviderRequest, type ProviderConnection } from '../http/request.ts';
import { toProviderError } from '../providers/errors.ts';
import { UsageMeter } from './meter.ts';
import type { RelayRequest } from './requests.ts';

export type RelayResult =
  /** `usage` is null if the provider reported none. */
  | { kind: 'answered'; usage: Usage | null; bytes: number }
  /** The program has been sent the error. The program may fix its request, for example by compacting. */
  | { kind: 'turned_down' }
  /** The program has been sent nothing, so the request can be relayed again. */
  | Extract<Attempt, { kind: 'failed' }>;

/** Sends an error in a shape that the clients of all four formats read. */
export function sendModelError(response: ServerResponse, status: number, message: string, code?: string): void {
  const body = { type: 'error', error: { type: 'invalid_request_error', code: code ?? status, message } };
  if (!response.headersSent)
    response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': 'false' });
  response.end(JSON.stringify(body));
}

/**
 * Makes an agent program's request with the tenant's key. The reply is read to its end even if the program disconnects,
 * so that its usage is recorded.
 */
export async function relay(
  model: ServedModel & { format: ApiFormat },
  connection: ProviderConnection,
  request: RelayRequest,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<RelayResult> {
  const http = new ProviderRequest(model, connection, signal, request.streamed);
  const meter = new UsageMeter(model.format, request.streamed);
  let bytes = 0;
  try {
    signal.throwIfAborted();
    const { body } = await http.fetch(model.route.baseURL + request.path, {
      method: 'POST',
      headers: { ...request.headers, 'content-type': 'application/json' },
      body: JSON.stringify(request.body),
    });
    response.writeHead(200, { 'content-type': request.streamed ? 'text/event-stream' : 'application/json' });
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      bytes += chunk.length;
      meter.write(chunk);
      response.write(chunk);
    }
    meter.end();
    if (http.failure) response.destroy();
    else response.end();
    return { kind: 'answered', usage: meter.usage, bytes };
  } catch (error) {
    if (response.headersSent || signal.aborted) {
      response.destroy();
      return { kind: 'answered', usage: meter.usage, bytes };
    }
    const failure = http.failure ?? toProviderError(error);
    const attempt = http.failed(failure);
    const { cause, message } = attempt;
    if (!['overflow', 'output_limit', 'rejected', 'signature'].includes(cause)) return attempt;
    const code = cause === 'overflow' ? 'context_length_exceeded' : undefined;
    sendModelError(response, failure.status === 413 ? 413 : 400, message, code);
    return { kind: 'turned_down' };
  } finally {
    http.close();
  }
}
