import { createDeepSeek } from '@ai-sdk/deepseek';
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { isObject, listAt, parseJson } from '#protocol';
import type { Dialect } from './dialect.ts';

export const dialect: Dialect = {
  open: (endpoint, { modelId }) =>
    createDeepSeek({
      ...endpoint,
      fetch: (url, init) => endpoint.fetch(url, { ...init, body: withReasoningOnCalls(init?.body) }),
    }).chat(modelId),
  imagesInResults: false,
  replay: (parts) => parts,

  tune: (call, { effort }) => ({
    ...call,
    prompt: call.prompt.map(withPartsApart),
    ...(effort && { providerOptions: { deepseek: { thinking: { type: 'enabled' }, reasoningEffort: effort } } }),
  }),

  ended: (reason) => Boolean(reason.raw),
};

/** DeepSeek refuses a call without this field, also one that another model made. The SDK adds it only for ids that it knows. */
function withReasoningOnCalls(json: unknown): string {
  const body = typeof json === 'string' ? parseJson(json) : undefined;
  for (const message of listAt(body, 'messages').filter(isObject))
    if (message.tool_calls) message.reasoning_content ??= '';
  return JSON.stringify(body);
}

/** The SDK joins a message's texts with nothing between them. */
function withPartsApart(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'user') return message;
  const content = message.content.map((part, index) =>
    part.type === 'text' && message.content[index - 1]?.type === 'text' ? { ...part, text: `\n${part.text}` } : part,
  );
  return { ...message, content };
}
