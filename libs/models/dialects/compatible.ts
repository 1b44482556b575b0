// Chat Completions, as OpenRouter, Azure's deployments, self-hosted servers and many others speak it.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Effort } from '#agent';
import { at, isObject, listAt } from '#protocol';
import { isClaude, isMistral, type Route } from '../providers/route.ts';
import { usageIn } from '../providers/usage.ts';
import { cacheBreakpoints } from './cache-breakpoints.ts';
import { regularChunks } from './chat-chunks.ts';
import { reasoningExtractor, withReasoningReturned } from './chat-reasoning.ts';
import type { Dialect } from './dialect.ts';
import { PREDATES_GEMINI_3, withFirstCallSigned } from './thought-signatures.ts';

type Body = Record<string, unknown>;

const OPENAI_REASONS = /^(o\d|gpt-[5-9])/;
const OPENAI_CANNOT_REASON = /^(gpt-[34]|chatgpt)/;
const FIRST_AZURE_VERSION_WITH_NEW_LIMIT = '2024-09';

export const dialect: Dialect = {
  open: (endpoint, route) =>
    createOpenAICompatible({
      ...endpoint,
      name: 'compatible',
      // Mistral reports usage unasked, and refuses the option.
      includeUsage: !(isMistral(route) && route.service === 'azure'),
      metadataExtractor: reasoningExtractor,
      transformRequestBody: (body) => withCacheMarks(withLimitNamed(body, route), route),
      async fetch(input, init) {
        const response = await endpoint.fetch(input, init);
        return new Response(response.body?.pipeThrough(regularChunks()), { headers: response.headers });
      },
    }).chatModel(route.modelId),
  imagesInResults: false,
  shortCallIds: true,

  // When this format fronts Gemini, the SDK reads a call's signature under another key than it wrote it.
  replay(parts, { service, baseModel }) {
    const kept = parts.map((part) =>
      part.opaque?.['compatible'] ? { ...part, opaque: { ...part.opaque, google: part.opaque['compatible'] } } : part,
    );
    const signs = baseModel.includes('gemini-') && !PREDATES_GEMINI_3.test(baseModel) && service !== 'openrouter';
    return signs ? withFirstCallSigned(kept) : kept;
  },

  tune: (call, { effort }, route) => ({
    ...call,
    prompt: withReasoningReturned(call.prompt, route.baseModel),
    providerOptions: { compatible: effortOptions(effort, route) },
  }),

  ended: (reason) => Boolean(reason.raw),
  finalUsage: (usage) => usageIn('openai_compatible', { usage }),
  carried: (metadata) => metadata?.['chat'] && { chat: metadata['chat'] },
};

function effortOptions(effort: Effort | undefined, route: Route) {
  if (effort === undefined) return {};
  if (route.service === 'openrouter') return { reasoning: { effort: effort === 'max' ? 'xhigh' : effort } };
  if (!route.thinks || isMistral(route) || OPENAI_CANNOT_REASON.test(route.baseModel)) return {};
  return { reasoningEffort: effort === 'low' || effort === 'medium' ? effort : 'high' };
}

/** OpenAI's reasoning models refuse `max_tokens`. On Azure a deployment's name need not say that it is one. */
function withLimitNamed({ max_tokens, ...body }: Body, route: Route): Body {
  const { service, baseURL, apiVersion, baseModel } = route;
  const onAzure = service === 'azure' || new URL(baseURL).pathname === '/openai/v1';
  const takesNew = onAzure && !isMistral(route) && (apiVersion ?? 'v1') >= FIRST_AZURE_VERSION_WITH_NEW_LIMIT;
  return { ...body, [takesNew || OPENAI_REASONS.test(baseModel) ? 'max_completion_tokens' : 'max_tokens']: max_tokens };
}

/** Claude caches only what is marked. OpenRouter, and gateways that name models as it does, pass the marks on. */
function withCacheMarks(body: Body, { service, baseModel }: Route): Body {
  if (!isClaude(baseModel) || !(service === 'openrouter' || baseModel.startsWith('anthropic/'))) return body;
  const messages = listAt(body, 'messages').filter(isObject);
  const marked = cacheBreakpoints(messages.map(({ role }) => ({ role })));
  const withMark = (message: Body): Body => {
    const { content } = message;
    const parts =
      typeof content === 'string' ? [{ type: 'text', text: content }] : listAt(message, 'content').filter(isObject);
    const last = parts.findLast((part) => at(part, 'type') === 'text');
    return {
      ...message,
      content: parts.map((part) => (part === last ? { ...part, cache_control: { type: 'ephemeral' } } : part)),
    };
  };
  return { ...body, messages: messages.map((message, index) => (marked.has(index) ? withMark(message) : message)) };
}
