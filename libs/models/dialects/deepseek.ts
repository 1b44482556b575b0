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

  tune: (call, { effort }) => ({
    ...call,
    prompt: call.prompt.map(withPartsApart),
    ...(effort && { providerOptions: { deepseek: { thinking: { type: 'enabled' }, reasoningEffort: effort } } }),
  }),
};

/** DeepSeek refuses a call without `reasoning_content`, even another model's. The SDK adds it only for models that it knows. */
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
