import { allInput, deltasOf, type ScriptedFormat, freshId } from './format.ts';
import {
  argumentsOf,
  blocksOf,
  continued,
  rejectUnless,
  imageOfDataUrl,
  type Json,
  messageOf,
  numberOrNull,
  object,
  objects,
  type SeenMessage,
  string,
  textOf,
} from '../conversation/request.ts';

const FINISH_REASONS = { end: 'stop', length: 'length', refusal: 'content_filter' };

/** Chat Completions, which `openai_compatible` servers speak. */
export const chat: ScriptedFormat = {
  error: (status, message, code) => ({
    error: {
      message,
      type: status >= 500 ? 'server_error' : status === 429 ? 'requests' : 'invalid_request_error',
      param: null,
      code: code ?? (status === 429 ? 'rate_limit_exceeded' : null),
    },
  }),
  outputLimit: (asked, cap) =>
    `max_tokens is too large: ${asked}. This model supports at most ${cap} completion tokens.`,
  overflow: (tokens, window) => ({
    message: `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,
  }),

  read(body) {
    rejectUnless(body.tools === undefined || objects(body.tools).length > 0, "Invalid 'tools': empty array.");
    const system: string[] = [];
    const messages: SeenMessage[] = [];
    for (const { role, content, tool_calls, tool_call_id, ...more } of objects(body.messages)) {
      const blocks = blocksOf(content);
      rejectUnless(
        objects(content).every(({ text }) => text !== ''),
        'messages: text content must not be empty',
      );
      const text = textOf(blocks);
      const images = blocks.flatMap(({ image_url }) => (image_url ? imageOfDataUrl(object(image_url).url) : []));
      rejectUnless(
        role === 'user' || images.length === 0,
        "Image URLs are only allowed for messages with role 'user'.",
      );
      if (role === 'system') system.push(text);
      else if (role === 'user') messages.push(messageOf('user', { text, images }));
      else if (role === 'tool') {
        continued(messages, 'tool').results.push({ callId: string(tool_call_id), text, images, isError: false });
      } else {
        const calls = objects(tool_calls).map((call) => ({
          id: string(call.id),
          name: string(object(call.function).name),
          input: argumentsOf(object(call.function).arguments),
        }));
        const reasoning = string(more.reasoning_content ?? more.reasoning);
        messages.push(messageOf('assistant', { text, calls, reasoning: reasoning ? [reasoning] : [] }));
      }
    }
    const tools = objects(body.tools)
      .map((tool) => object(tool.function))
      .map(({ name, description, parameters }) => ({
        name: string(name),
        description: string(description),
        inputSchema: object(parameters),
      }));
    return {
      model: string(body.model),
      system: system.join('\n'),
      messages,
      tools,
      maxOutputTokens: numberOrNull(body.max_tokens ?? body.max_completion_tokens),
    };
  },

  writer({ model, body }, usage) {
    const head = { id: freshId('chatcmpl'), object: 'chat.completion.chunk', created: 1, model };
    const chunk = (delta: Json, finish_reason: string | null = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason }],
    });
    let index = -1;
    return {
      open: () => [chunk({ role: 'assistant', content: '' })],
      text: (text) => deltasOf(text).map((content) => chunk({ content })),
      reasoning: (text) => deltasOf(text).map((reasoning_content) => chunk({ reasoning_content })),
      call: (name, json) => [
        chunk({
          tool_calls: [{ index: ++index, id: freshId('call'), type: 'function', function: { name, arguments: '' } }],
        }),
        ...deltasOf(json).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ],
      error: (message) => [chat.error(500, message)],
      finish({ reason, raw }) {
        const last = chunk({}, raw ?? (reason === 'end' && index >= 0 ? 'tool_calls' : FINISH_REASONS[reason]));
        if (!usage || !object(body.stream_options).include_usage) return [last, '[DONE]'];
        const counts = {
          prompt_tokens: allInput(usage),
          completion_tokens: usage.output,
          total_tokens: allInput(usage) + usage.output,
          prompt_tokens_details: { cached_tokens: usage.cacheRead },
        };
        return [last, { ...head, choices: [], usage: counts }, '[DONE]'];
      },
    };
  },
};
