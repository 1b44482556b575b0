import type { Attempt, Model, ModelRequest } from '#agent';
import { messageOf } from '#protocol';
import { PLACEHOLDER_KEY } from './http/client.ts';
import type { ResolvedModel, ServedModel } from './catalog/catalog.ts';
import { demoModel } from './catalog/demo.ts';
import { dialectOf } from './dialects/load.ts';
import { type ProviderConnection, ProviderRequest } from './http/request.ts';
import { ProviderError, toProviderError } from './providers/errors.ts';
import { callOptions } from './prompt/prompt.ts';
import { ReplyBuilder } from './reply.ts';

/** This opens no connection and loads no SDK, so it can be called for every turn. */
export function connectModel(model: ResolvedModel, connection: ProviderConnection): Model {
  if (!model.provider) return demoModel;
  return { info: model.info, request: (request, options) => attempt(model, connection, request, options) };
}

/** Loads the SDKs of the four common formats now, so that their first requests do not wait. The others load at first use. */
export async function preloadProviders(): Promise<void> {
  for (const name of ['anthropic', 'openai', 'google', 'compatible'] as const) await dialectOf(name);
}

async function attempt(
  model: ServedModel,
  connection: ProviderConnection,
  request: ModelRequest,
  { signal, onDelta }: Parameters<Model['request']>[1],
): Promise<Attempt> {
  const { route, sources } = model;
  const http = new ProviderRequest(model, connection, signal);
  let reply: ReplyBuilder | undefined;
  try {
    const dialect = await dialectOf(route.dialect);
    signal.throwIfAborted();
    reply = new ReplyBuilder(dialect, onDelta);
    const { stream } = await dialect
      .open({ baseURL: route.baseURL, apiKey: PLACEHOLDER_KEY, fetch: http.fetch }, route)
      .doStream({ ...callOptions(request, model, dialect), includeRawChunks: true });
    for await (const event of stream) {
      signal.throwIfAborted();
      reply.take(event);
    }
    const { ending, usage, costUsd } = reply;
    if (!ending) throw new ProviderError('unavailable', 'its stream closed before the final event');
    // OpenRouter's price depends on the provider that it chose for this request.
    const charged = route.service === 'openrouter' && sources.price !== 'typed' && costUsd !== undefined;
    return { kind: 'replied', parts: reply.parts(request.tools), ...ending, usage, ...(charged && { costUsd }) };
  } catch (error) {
    const usage = reply?.usage ?? null;
    if (signal.aborted) return { kind: 'aborted', usage };
    return { ...http.failed(reasonFor(error, http)), usage };
  } finally {
    http.close();
  }
}

function reasonFor(error: unknown, http: ProviderRequest): ProviderError {
  // An error event says more than the broken connection that often follows it.
  if (error instanceof ProviderError && error.cause !== 'unavailable') return error;
  if (http.sent) return http.failure ?? toProviderError(error);
  return new ProviderError('rejected', `its format cannot express it: ${messageOf(error)}`);
}
