import { createOpenAI } from '@ai-sdk/openai';
import type { AssistantPart, Effort } from '#agent';
import { at } from '#protocol';
import type { Dialect } from './dialect.ts';
import { normalizeResponses } from '../workarounds/response-events.ts';

// This lists the models that cannot reason, so that a deployment's own name for a model counts as one that reasons.
const CANNOT_REASON = /^(ft:)?(gpt-[34]|chatgpt|gpt-5-chat)/;
const MIN_OUTPUT_TOKENS = 16;

/** The SDK stores a part's metadata under the name of the service that sent it. */
const metadataOf = ({ opaque }: AssistantPart, field: string): unknown =>
  at(opaque, 'openai', field) ?? at(opaque, 'azure', field);
const itemOf = (part: AssistantPart): unknown => metadataOf(part, 'itemId');

export const dialect: Dialect = {
  open: (endpoint, { modelId }) =>
    createOpenAI({ ...endpoint, fetch: normalizeResponses(endpoint.fetch) }).responses(modelId),
  imagesInResults: true,

  replay(parts) {
    // A reasoning item arrives as one part for each summary, and only the last part is sure to hold the encrypted content.
    const encrypted = parts.filter((part) => metadataOf(part, 'reasoningEncryptedContent')).map(itemOf);
    const usable = parts.filter((part) => part.type !== 'reasoning' || encrypted.includes(itemOf(part)));
    if (usable.length === parts.length) return usable;
    // Drop the item ids too. An id ties its item to the reasoning before it, which the provider would find missing.
    return usable.map((part) => (part.type === 'reasoning' ? part : { ...part, opaque: undefined }));
  },

  tune(call, { effort, cacheKey, maxOutputTokens }, { baseModel }) {
    const reasons = !CANNOT_REASON.test(baseModel);
    const reasoningEffort = reasons && effort && nearestEffort(effort, baseModel);
    const openai = {
      store: false,
      promptCacheKey: cacheKey,
      ...(reasons && { include: ['reasoning.encrypted_content'] }),
      ...(reasoningEffort && { forceReasoning: true, reasoningEffort, reasoningSummary: 'auto' }),
    };
    return {
      ...call,
      maxOutputTokens: Math.max(MIN_OUTPUT_TOKENS, maxOutputTokens),
      // Strict is the default, and makes every optional argument a required one.
      tools: call.tools?.map((tool) => ({ ...tool, strict: false })),
      providerOptions: { openai },
    };
  },

  ended: (_reason, eventTypes) => eventTypes.has('response.completed') || eventTypes.has('response.incomplete'),
};

function nearestEffort(effort: Effort, modelId: string): Effort {
  if (effort !== 'xhigh' && effort !== 'max') return effort;
  const version = Number(/^gpt-(\d+(\.\d+)?)/.exec(modelId)?.[1] ?? 0);
  if (version >= 6) return effort;
  return version >= 5.2 ? 'xhigh' : 'high';
}
