// Chat Completions, as OpenRouter, Azure's deployments, self-hosted servers and many others speak it.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Effort } from '#agent';
import { at, isObject, listAt } from '#protocol';
import { isClaude, isMistral, type ModelRoute } from '../providers/route.ts';
import { usageIn } from '../providers/usage.ts';
import { cacheBreakpoints } from '../workarounds/cache-breakpoints.ts';
import { normalizeChunks } from '../workarounds/chat-chunks.ts';
import { reasoningExtractor, withReasoningReturned } from '../workarounds/chat-reasoning.ts';
import type { Dialect } from './dialect.ts';
import { PREDATES_GEMINI_3, withFirstCallSigned } from '../workarounds/thought-signatures.ts';

type Body = Record<string, unknown>;

const OPENAI_REASONS = /^(o\d|gpt-[5-9])/;
const OPENAI_CANNOT_REASON = /^(gpt-[34]|chatgpt)/;
const FIRST_AZURE_VERSION_WITH_NEW_LIMIT = '2024-09';

export const dialect: Dialect = {
  open: (endpoint, route) =>
    createOpenAICompatible({
      ...endpoint,
      name: 'compatible',
      // Mistral always reports usage, and refuses the option that asks for it.
      includeUsage: !(isMistral(route) && route.service === 'azure'),
      metadataExtractor: reasoningExtractor,
      transformRequestBody: (body) => withCacheMarks(withLimitNamed(body, route), route),
      async fetch(input, init) {
        const response = await endpoint.fetch(input, init);
        return new Response(response.body?.pipeThrough(normalizeChunks()), { headers: response.headers });
      },
    }).chatModel(route.modelId),
  shortCallIds: true,

  // When Gemini is served in this format, the SDK stores a call's signature under one key and reads it from another.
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

  finalUsage: (usage) => usageIn('openai_compatible', { usage }),
  replyMetadata: (metadata) => metadata?.['chat'] && { chat: metadata['chat'] },
};

function effortOptions(effort: Effort | undefined, route: ModelRoute) {
  if (effort === undefined) return {};
  if (route.service === 'openrouter') return { reasoning: { effort: effort === 'max' ? 'xhigh' : effort } };
  if (!route.thinks || isMistral(route) || OPENAI_CANNOT_REASON.test(route.baseModel)) return {};
  return { reasoningEffort: effort === 'low' || effort === 'medium' ? effort : 'high' };
}

/** OpenAI's reasoning models refuse `max_tokens`. On Azure, a deployment's name may hide which model it is. */
function withLimitNamed({ max_tokens, ...body }: Body, route: ModelRoute): Body {
  const { service, baseURL, apiVersion, baseModel } = route;
  const onAzure = service === 'azure' || new URL(baseURL).pathname === '/openai/v1';
  const takesNew = onAzure && !isMistral(route) && (apiVersion ?? 'v1') >= FIRST_AZURE_VERSION_WITH_NEW_LIMIT;
  return { ...body, [takesNew || OPENAI_REASONS.test(baseModel) ? 'max_completion_tokens' : 'max_tokens']: max_tokens };
}

/** Claude caches only what is marked. OpenRouter, and gateways that name models as it does, pass the marks on. */
function withCacheMarks(body: Body, { service, baseModel }: ModelRoute): Body {
  if (!isClaude(baseModel) || !(service === 'openrouter' || baseModel.startsWith('anthropic/'))) return body;
  const messages = listAt(body, 'messages').filter(isObject);
  const marked = cacheBreakpoints(messages);
  const withMark = (message: Body): Body => {
    const { content } = message;
    const parts =
      typeof content === 'string' ? [{ type: 'text', text: content }] : listAt(message, 'content').filter(isObject);
    const last = parts.findLast((part) => at(part, 'type') === 'text');
    const mark = { cache_control: { type: 'ephemeral' } };
    return { ...message, content: parts.map((part) => (part === last ? { ...part, ...mark } : part)) };
  };
  return { ...body, messages: messages.map((message, index) => (marked.has(index) ? withMark(message) : message)) };
}
