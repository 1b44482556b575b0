// Tests a provider as a turn would use it. Many providers refuse only the second request, which carries a call and its result.
import type { Attempt, Message, ModelRequest } from '#agent';
import { shorten, withDeadline, type ProviderModel, type ProviderTest, type ReportedModels } from '#protocol';
import type { ProviderAccess } from './http/client.ts';
import { servedModel, type ServedModel } from './catalog/catalog.ts';
import { connectModel } from './connect.ts';
import { readListing } from './catalog/listing.ts';
import type { ProviderConfig } from './providers/route.ts';

// A local server may first have to load the model, and a model may think before it answers.
const LISTING_MS = 45_000;
const REQUESTS_MS = 120_000;
const MAX_OUTPUT_TOKENS = 4096;
/** A smaller window does not hold the default agent's prompt and tools and a few steps of work. */
const MIN_USEFUL_WINDOW = 16_000;

const TOOL = {
  name: 'get_time',
  description: 'Tells the current time.',
  inputSchema: { type: 'object', properties: { city: { type: 'string' } } },
};
const userMessage = (text: string): Message => ({ role: 'user', parts: [{ type: 'text', text }] });

/** `reported` is null if the listing could not be read. */
export async function testProvider(
  provider: ProviderConfig,
  {
    model: named = provider.models[0],
    signal,
    ...access
  }: ProviderAccess & { model?: string | ProviderModel; signal?: AbortSignal },
): Promise<ProviderTest & { reported: ReportedModels | null }> {
  const typed = typeof named === 'string' ? (provider.models.find(({ id }) => id === named) ?? { id: named }) : named;
  const model = typed?.id;
  const listing = await readListing(provider, access, { signal: withDeadline(signal, LISTING_MS), more: model });
  const { ids = null, reported = null } = listing.ok ? listing : {};
  const verdict = (ok: boolean, message: string) => ({
    ok,
    message,
    model: model ?? null,
    available_models: ids ?? [],
    reported,
  });

  // Some keys may use a model but not list any, so a failed listing fails the test only if no model is named.
  if (!typed) {
    if (!listing.ok) return verdict(false, listing.message);
    const found = ids
      ? `lists ${ids.length} model${ids.length === 1 ? '' : 's'}`
      : 'has no list of models, so neither the key nor the path was checked';
    return verdict(true, `The provider ${provider.name} ${found}. Name a model to send it a request.`);
  }

  const target = servedModel({ ...provider, reported: reported ?? provider.reported }, typed);
  const problem = await problemWithTools(target, access, withDeadline(signal, REQUESTS_MS));
  return verdict(!problem, problem ?? `${target.info.id} called a tool and took its result.${adviceOn(target)}`);
}

async function problemWithTools(
  target: ServedModel,
  access: ProviderAccess,
  signal: AbortSignal,
): Promise<string | null> {
  const { id, origin, contextWindow } = target.info;
  const model = connectModel(target, { ...access, firstByteMs: REQUESTS_MS, idleMs: REQUESTS_MS });
  const options = { signal, onDelta() {} };
  const request: Omit<ModelRequest, 'messages'> = {
    system: 'You are being tested. Use your tool when asked, and be brief.',
    tools: [TOOL],
    maxOutputTokens: Math.min(MAX_OUTPUT_TOKENS, Math.floor(contextWindow / 2)),
    cacheKey: 'provider-test',
  };
  const ask = (...messages: Message[]) => model.request({ ...request, messages }, options);
  const calls = (attempt: Attempt) => attempt.kind === 'replied' && attempt.parts.some(({ type }) => type === 'call');
  const problemOf = (attempt: Exclude<Attempt, { kind: 'replied' }>): string =>
    attempt.kind === 'failed'
      ? attempt.message
      : `${id} did not answer within ${REQUESTS_MS / 1000} s. Check that the server is up.`;

  let question = userMessage(`What time is it in Paris? Call the tool ${TOOL.name} to find out.`);
  let first = await ask(question);
  if (first.kind === 'replied' && !calls(first)) {
    question = userMessage(`Call the tool ${TOOL.name} now, with the city Paris. Write nothing else.`);
    first = await ask(question);
  }
  if (first.kind !== 'replied') return problemOf(first);
  if (!calls(first)) {
    const words = first.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
    return `${id} was asked twice to call a tool, and did not, so it cannot work as an agent. It said ${JSON.stringify(shorten(words.trim(), 200))}. Choose a model that is trained for tool calls, and have its server parse them.`;
  }

  const parts = first.parts.map((part, index) => (part.type === 'call' ? { ...part, id: `call_${index}` } : part));
  const results = parts.flatMap((part) =>
    part.type === 'call'
      ? { callId: part.id, name: part.name, parts: [{ type: 'text' as const, text: '12:00' }], isError: false }
      : [],
  );
  const second = await ask(question, { role: 'assistant', parts, origin }, { role: 'tool', results });
  return second.kind === 'replied'
    ? null
    : `${id} called a tool, but the request with its result failed. ${problemOf(second)}`;
}

function adviceOn({ info: { contextWindow }, sources, route }: ServedModel): string {
  if (sources.context_window === 'default')
    return ` Its context window is not known, and is taken to be ${contextWindow} tokens: set context_window if that is wrong.`;
  if (contextWindow >= MIN_USEFUL_WINDOW) return '';
  const how = route.service === 'ollama' ? 'with OLLAMA_CONTEXT_LENGTH' : 'on its server';
  return ` Its context window of ${contextWindow} tokens leaves an agent little room or none: raise it ${how}, and test the provider again.`;
}
