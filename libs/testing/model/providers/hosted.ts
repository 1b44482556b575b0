// Hosted providers that speak Chat Completions with rules of their own.
import { chat } from '../formats/chat.ts';
import { deltasOf } from '../formats/format.ts';
import { rejectUnless, objects, RejectedRequest, string, textOf, type Json } from '../conversation/request.ts';
import { CHAT_PATH, chatVariant } from './chat-variant.ts';
import { listOf, requireBearer, type FakeProvider } from './provider.ts';

/** The dollars reported for every request. OpenRouter reports a cost, since it depends on the provider that was chosen. */
export const OPENROUTER_COST = 0.0123;

const deepseek = chatVariant({
  check(_body, messages) {
    for (const [index, { tool_calls, reasoning_content }] of messages.entries()) {
      rejectUnless(
        !tool_calls || typeof reasoning_content === 'string',
        `Missing \`reasoning_content\` field in the assistant message at message index ${index}.`,
      );
    }
  },
  outputLimit: (_asked, cap) => `Invalid max_tokens value, the valid range of max_tokens is [1, ${cap}]`,
  usage: ({ cacheRead }) => ({ prompt_cache_hit_tokens: cacheRead, prompt_tokens_details: undefined }),
});

/** Mistral's tokenizer has these rules, so they hold on whichever server its models run. */
export function checkMistralMessages(messages: Json[]): void {
  for (const [index, { role, tool_calls }] of messages.entries()) {
    rejectUnless(role !== 'user' || messages[index - 1]?.role !== 'tool', "Unexpected role 'user' after role 'tool'");
    for (const { id } of objects(tool_calls))
      rejectUnless(
        /^[a-zA-Z0-9]{9}$/.test(string(id)),
        `Tool call id was ${string(id)} but must be a-z, A-Z, 0-9, with a length of 9.`,
      );
  }
}

const mistralChat = chatVariant({
  check(body, messages) {
    checkMistralMessages(messages);
    if (body.max_completion_tokens)
      throw new RejectedRequest('max_completion_tokens: Extra inputs are not permitted', 422);
    rejectUnless(
      !body.reasoning_effort ||
        (/^mistral-(small|medium)/.test(string(body.model)) && /^(high|none)$/.test(string(body.reasoning_effort))),
      'reasoning_effort is not enabled for this model',
    );
  },
  error: (_status, message) => ({ object: 'error', message, type: 'invalid_request_error', code: null }),
  overflow: (tokens, window) => ({
    message: `Prompt contains ${tokens} tokens and 0 draft tokens, too large for model with ${window} maximum context length`,
  }),
  reasoning: (whole) =>
    deltasOf(whole).map((text) => ({ content: [{ type: 'thinking', thinking: [{ type: 'text', text }] }] })),
  usage: () => ({}),
});

/** Mistral puts reasoning in a message's content, and takes an image's URL as a plain string. */
const mistral: typeof mistralChat = {
  ...mistralChat,
  read(body, sign, rawRequest) {
    const messages = objects(body.messages).map((message) => {
      if (message.reasoning_content !== undefined)
        throw new RejectedRequest('reasoning_content: Extra inputs are not permitted', 422);
      const parts = objects(message.content);
      const content = parts
        .filter(({ type }) => type !== 'thinking')
        .map((part) => (typeof part.image_url === 'string' ? { ...part, image_url: { url: part.image_url } } : part));
      const reasoning = textOf(parts.flatMap(({ thinking }) => objects(thinking)));
      return parts.length > 0 ? { ...message, content, reasoning } : message;
    });
    return mistralChat.read({ ...body, messages }, sign, rawRequest);
  },
};

const detail = (fields: Json) => [{ type: 'reasoning.text', format: 'anthropic-claude-v1', index: 0, ...fields }];

const openrouter = chatVariant({
  check({ model }, messages, { sign }) {
    for (const { reasoning, reasoning_details } of messages) {
      const details = objects(reasoning_details);
      rejectUnless(
        !reasoning || details.length > 0,
        'Expected `thinking` or `redacted_thinking`, but found `tool_use`.',
      );
      for (const { text, signature } of details)
        rejectUnless(signature === sign(string(model), string(text)), 'Invalid `signature` in `thinking` block');
    }
  },
  error: (code, message, reason) => ({
    error: {
      code,
      message: 'Provider returned error',
      metadata: { provider_name: 'Scripted', raw: JSON.stringify(chat.error(code, message, reason)) },
    },
  }),
  reasoning: (whole, signature) => [
    ...deltasOf(whole).map((text) => ({ reasoning: text, reasoning_details: detail({ text }) })),
    ...(signature ? [{ reasoning_details: detail({ signature }) }] : []),
  ],
  usage: ({ cacheRead, cacheWrite }) => ({
    cost: OPENROUTER_COST,
    prompt_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
  }),
});

export const HOSTED = {
  deepseek: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, deepseek]],
    routes: { 'GET /v1/models': ({ model }) => listOf({ id: model, owned_by: 'deepseek' }) },
  },
  mistral: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, mistral]],
    routes: {
      'GET /v1/models': ({ model, contextWindow }) =>
        listOf({ id: model, owned_by: 'mistralai', max_context_length: contextWindow }),
    },
  },
  openrouter: {
    authenticate: requireBearer,
    formats: [[CHAT_PATH, openrouter]],
    routes: {
      'GET /v1/models': ({ model, contextWindow, maxOutputTokens }) =>
        listOf({
          id: model,
          context_length: contextWindow * 2,
          top_provider: { context_length: contextWindow, max_completion_tokens: maxOutputTokens },
          pricing: {
            prompt: '0.000003',
            completion: '0.000015',
            input_cache_read: '0.0000003',
            input_cache_write: '0.00000375',
          },
        }),
    },
  },
} satisfies Record<string, FakeProvider>;
