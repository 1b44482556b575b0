import { chat } from './chat.ts';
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
  parseObject,
  RejectedRequest,
  type SeenMessage,
  string,
  textOf,
} from '../conversation/request.ts';

const INCOMPLETE_REASONS = { end: null, length: 'max_output_tokens', refusal: 'content_filter' };

/** OpenAI's Responses API, on a server that stores nothing. */
export const responses: ScriptedFormat = {
  ...chat,
  overflow: () => ({
    message: 'Your input exceeds the context window of this model. Please adjust your input and try again.',
    code: 'context_length_exceeded',
  }),

  read(body, sign) {
    const model = string(body.model);
    const maxOutputTokens = numberOrNull(body.max_output_tokens);
    rejectUnless((maxOutputTokens ?? 16) >= 16, "Invalid 'max_output_tokens': expected a value >= 16.");
    rejectUnless(string(body.prompt_cache_key).length <= 64, "Invalid 'prompt_cache_key': string too long.");
    const system = body.instructions ? [string(body.instructions)] : [];
    const messages: SeenMessage[] = [];
    const items = objects(body.input);
    for (const [index, item] of items.entries()) {
      const id = string(item.id);
      if (item.type === 'item_reference' || (item.type === 'reasoning' && !item.encrypted_content)) {
        throw new RejectedRequest(
          `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
          404,
        );
      }
      if (item.type === 'reasoning') {
        if (item.encrypted_content !== sign(model, id)) {
          throw new RejectedRequest(
            `The encrypted content for item ${id} could not be verified.`,
            400,
            'invalid_encrypted_content',
          );
        }
        const next = items[index + 1];
        rejectUnless(
          next?.role === 'assistant' || next?.type === 'function_call' || next?.type === 'reasoning',
          `Item '${id}' of type 'reasoning' was provided without its required following item.`,
        );
        continued(messages, 'assistant').reasoning.push(textOf(objects(item.summary)));
      } else if (item.type === 'function_call') {
        const call = { id: string(item.call_id), name: string(item.name), input: argumentsOf(item.arguments) };
        continued(messages, 'assistant').calls.push(call);
      } else if (item.type === 'function_call_output') {
        continued(messages, 'tool').results.push({
          callId: string(item.call_id),
          ...contentOf(item.output),
          isError: false,
        });
      } else if (item.role === 'assistant') {
        const message = continued(messages, 'assistant');
        message.text += (message.text && '\n') + contentOf(item.content).text;
      } else if (item.role === 'user') messages.push(messageOf('user', contentOf(item.content)));
      else system.push(contentOf(item.content).text);
    }
    const tools = objects(body.tools).map((tool) => ({
      name: string(tool.name),
      description: string(tool.description),
      inputSchema: object(tool.parameters),
    }));
    return { model, system: system.join('\n'), messages, tools, maxOutputTokens };
  },

  writer({ model, body }, usage, sign) {
    const response = { id: freshId('resp'), object: 'response', created_at: 1, model };
    const encrypts = Array.isArray(body.include) && body.include.includes('reasoning.encrypted_content');
    let sequence = 0;
    let output_index = -1;
    const event = (type: string, fields: Json) => ({ type, sequence_number: sequence++, ...fields });
    const item = (start: Json, steps: [string, Json][], end: Json | null): object[] => [
      event('response.output_item.added', { output_index: ++output_index, item: start }),
      ...steps.map(([type, fields]) => event(`response.${type}`, { item_id: start.id, output_index, ...fields })),
      ...(end ? [event('response.output_item.done', { output_index, item: { ...start, ...end } })] : []),
    ];
    const deltas = (type: string, text: string, fields: Json = {}) =>
      deltasOf(text).map((delta): [string, Json] => [`${type}.delta`, { ...fields, delta }]);
    return {
      open: () => [event('response.created', { response: { ...response, status: 'in_progress' } })],
      text: (text) =>
        item(
          { type: 'message', id: freshId('msg'), role: 'assistant', content: [] },
          deltas('output_text', text, { content_index: 0 }),
          {
            status: 'completed',
            content: [{ type: 'output_text', text, annotations: [] }],
          },
        ),
      reasoning(text, finished) {
        const id = freshId('rs');
        const first = { summary_index: 0 };
        const end = { summary: [{ type: 'summary_text', text }], encrypted_content: encrypts ? sign(model, id) : null };
        return item(
          { type: 'reasoning', id, summary: [] },
          [
            ['reasoning_summary_part.added', first],
            ...deltas('reasoning_summary_text', text, first),
            ['reasoning_summary_part.done', first],
          ],
          finished ? end : null,
        );
      },
      call: (name, json, finished) =>
        item(
          { type: 'function_call', id: freshId('fc'), call_id: freshId('call'), ...nameOf(name), arguments: '' },
          deltas('function_call_arguments', json),
          finished ? { arguments: json, status: parseObject(json) ? 'completed' : 'incomplete' } : null,
        ),
      error: (message) => [
        event('response.failed', {
          response: { ...response, status: 'failed', error: { code: 'server_error', message } },
        }),
      ],
      finish(stop) {
        const reason = INCOMPLETE_REASONS[stop.reason];
        const status = reason ? 'incomplete' : 'completed';
        const counts = usage && {
          input_tokens: allInput(usage),
          input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
          output_tokens: usage.output,
          total_tokens: allInput(usage) + usage.output,
        };
        return [
          event(`response.${status}`, {
            response: { ...response, status, incomplete_details: reason && { reason }, usage: counts },
          }),
        ];
      },
    };
  },
};

/** `space/name` is a tool within a namespace. */
function nameOf(given: string): Json {
  const [, namespace, name = given] = /^(\w+)\/(\w+)$/.exec(given) ?? [];
  return { name, namespace };
}

function contentOf(content: unknown): Pick<SeenMessage, 'text' | 'images'> {
  const blocks = blocksOf(content);
  rejectUnless(
    objects(content).every(({ text }) => text !== ''),
    'input: text content must not be empty',
  );
  return {
    text: textOf(blocks),
    images: blocks.flatMap(({ image_url }) => (image_url ? imageOfDataUrl(image_url) : [])),
  };
}
