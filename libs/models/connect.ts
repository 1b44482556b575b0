import type { Attempt, Model, ModelRequest } from '#agent';
import { messageOf, ProviderType } from '#protocol';
import type { ResolvedModel } from './catalog.ts';
import { demoModel } from './demo.ts';
import { dialectOf } from './dialects/dialect.ts';
import { type Connection, Exchange } from './exchange.ts';
import { explain, Failure, failureOf } from './failure.ts';
import { callOptions } from './prompt.ts';
import { type ProviderConfig, providerBaseUrl } from './provider.ts';
import { Reply } from './reply.ts';

/** Opens and loads nothing, so it can be called for every turn. */
export function connectModel(model: ResolvedModel, connection: Connection): Model {
  const { info, provider } = model;
  if (!provider) return demoModel;
  return { info, request: (request, options) => attempt({ ...model, provider }, connection, request, options) };
}

/** Loads every provider's SDK now, so that no first request waits for one. */
export async function preloadProviders(): Promise<void> {
  for (const type of ProviderType.options) await dialectOf(type);
}

export function requireBaseUrl({ type, baseUrl }: ProviderConfig): string {
  const url = providerBaseUrl(type, baseUrl);
  if (url === null) throw new Failure('misconfigured', `it needs a base_url, as the type ${type} has no default`);
  return url;
}

async function attempt(
  model: ResolvedModel & { provider: ProviderConfig },
  connection: Connection,
  request: ModelRequest,
  { signal, onDelta }: Parameters<Model['request']>[1],
): Promise<Attempt> {
  const { provider, modelId } = model;
  const exchange = new Exchange(connection);
  let reply: Reply | undefined;
  signal.addEventListener('abort', exchange.close);
  try {
    const dialect = await dialectOf(provider.type);
    signal.throwIfAborted();
    reply = new Reply(dialect, onDelta);
    const endpoint = { baseURL: requireBaseUrl(provider), apiKey: connection.apiKey ?? '', fetch: exchange.fetch };
    const { stream } = await dialect
      .open(endpoint, modelId)
      .doStream({ ...callOptions(request, model, dialect), includeRawChunks: true });
    for await (const event of stream) {
      signal.throwIfAborted();
      reply.take(event);
    }
    if (!reply.stop) throw new Failure('unavailable', 'its stream closed before the final event');
    return { kind: 'replied', parts: reply.parts(request.tools), stop: reply.stop, usage: reply.usage };
  } catch (error) {
    const usage = reply?.usage ?? null;
    if (signal.aborted) return { kind: 'aborted', usage };
    const failure = reasonFor(error, exchange);
    const { cause, retryAfterMs } = failure;
    const message = explain(failure, provider.name, connection.apiKey);
    return { kind: 'failed', cause, message, ...(retryAfterMs !== undefined && { retryAfterMs }), usage };
  } finally {
    signal.removeEventListener('abort', exchange.close);
    exchange.close();
  }
}

function reasonFor(error: unknown, exchange: Exchange): Failure {
  // An error event says more than the broken connection that often follows it.
  if (error instanceof Failure && error.cause !== 'unavailable') return error;
  if (exchange.sent) return exchange.failure ?? failureOf(error);
  return new Failure('rejected', `its format cannot express it: ${messageOf(error)}`);
}
