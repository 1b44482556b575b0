// Chat Completions has no standard for reasoning. A server gets it back in the fields that it sent it in: DeepSeek and
// Kimi refuse a request without it, and Groq refuses one that has it under the other name.
import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import type { JSONObject, LanguageModelV3Message, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { at, isObject, listAt } from '#protocol';

const NEEDS_REASONING = /deepseek|kimi/i;
/** The field of a detail whose text arrives in pieces. Encrypted details arrive whole. */
const STREAMED_FIELD: Record<string, string | undefined> = { 'reasoning.text': 'text', 'reasoning.summary': 'summary' };

/** Collects what the SDK drops: the name of the reasoning field, and OpenRouter's `reasoning_details`, which hold signatures. */
export const reasoningExtractor: MetadataExtractor = {
  extractMetadata: () => Promise.resolve(undefined),
  createStreamExtractor() {
    const details: JSONObject[] = [];
    let field: string | undefined;
    return {
      processChunk(chunk) {
        const delta = at(listAt(chunk, 'choices')[0], 'delta');
        field ??= ['reasoning_content', 'reasoning'].find((name) => at(delta, name));
        for (const piece of listAt(delta, 'reasoning_details').filter(isObject))
          addDetail(details, piece as JSONObject);
      },
      buildMetadata: () =>
        field === 'reasoning' || details.length > 0 ? { chat: { field: field ?? 'reasoning', details } } : undefined,
    };
  },
};

function addDetail(details: JSONObject[], piece: JSONObject): void {
  const last = details.at(-1);
  const name = typeof piece['type'] === 'string' ? STREAMED_FIELD[piece['type']] : undefined;
  // A signature closes its block.
  if (!last || !name || last['type'] !== piece['type'] || last['index'] !== piece['index'] || last['signature']) {
    details.push({ ...piece });
    return;
  }
  const text = [last[name], piece[name]].filter((part) => typeof part === 'string').join('');
  Object.assign(last, Object.fromEntries(Object.entries(piece).filter(([, value]) => value)), { [name]: text });
}

type Assistant = Extract<LanguageModelV3Message, { role: 'assistant' }>;

export function withReasoningReturned(prompt: LanguageModelV3Prompt, model: string): LanguageModelV3Prompt {
  const fields = prompt.map((message) => (message.role === 'assistant' ? reasoningFields(message) : {}));
  // A server that requires its reasoning back requires the field on every call, even on one that another model made.
  const required =
    fields.some((own) => 'reasoning_content' in own) ||
    (NEEDS_REASONING.test(model) && !fields.some((own) => 'reasoning' in own));
  return prompt.map((message, index) => {
    if (message.role !== 'assistant') return message;
    const content = message.content.filter(({ type }) => type !== 'reasoning');
    const filler = required && content.some(({ type }) => type === 'tool-call') && { reasoning_content: '' };
    return { ...message, content, providerOptions: { openaiCompatible: { ...filler, ...fields[index] } } };
  });
}

function reasoningFields({ content }: Assistant): JSONObject {
  const text = content.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  const stored = content.map(({ providerOptions }) => providerOptions?.['chat']).find(Boolean);
  const details = listAt(stored, 'details') as JSONObject[];
  const field = stored?.['field'] === 'reasoning' ? 'reasoning' : 'reasoning_content';
  return { ...(text && { [field]: text }), ...(details.length > 0 && { reasoning_details: details }) };
}
