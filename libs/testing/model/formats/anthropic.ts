import { createHash } from 'node:crypto';
import { type RawRequest, deltasOf, type ScriptedFormat, freshId, type Sign } from './format.ts';
import {
  blocksOf,
  rejectUnless,
  isJson,
  type Json,
  messageOf,
  numberOrNull,
  object,
  objects,
  type SeenImage,
  type SeenMessage,
  string,
  textOf,
} from '../conversation/request.ts';

const MAX_BREAKPOINTS = 4;
const BINDS_THINKING = /claude-(fable-5-[12]|(opus|sonnet)-5-5)/;
const BINDING_BETA = 'thinking-binding-controls-2026-08-01';
const STOP_REASONS = { end: 'end_turn', length: 'max_tokens', refusal: 'refusal' };
const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

export const anthropic: ScriptedFormat = {
  error: (status, message, code) => ({
    type: 'error',
    error: { type: code ?? ERROR_TYPES[status] ?? 'api_error', message },
  }),
  outputLimit: (asked, cap) => `max_tokens: ${asked} > ${cap}, which is the maximum allowed number of output tokens`,
  overflow: (tokens, window) => ({ message: `prompt is too long: ${tokens} tokens > ${window} maximum` }),

  read(body, sign, rawRequest) {
    const model = string(body.model);
    const maxOutputTokens = numberOrNull(body.max_tokens);
    rejectUnless(maxOutputTokens, 'max_tokens: Field required');
    const budget = numberOrNull(object(body.thinking).budget_tokens);
    rejectUnless(
      budget === null || (budget >= 1024 && budget < maxOutputTokens),
      'thinking.budget_tokens: must be at least 1024 and less than max_tokens',
    );

    const drops = dropsUnboundThinking(body, rawRequest);
    const system = blocksOf(body.system);
    const blocks = [...system, ...objects(body.messages).flatMap(({ content }) => blocksOf(content))];
    const nested = blocks.flatMap(({ content }) => objects(content));
    rejectUnless(
      [...blocks, ...nested].every(({ type, text }) => type !== 'text' || /\S/.test(string(text))),
      'messages: text content blocks must contain non-whitespace text',
    );
    const marks = [...blocks, ...nested, ...objects(body.tools)].filter((block) => block.cache_control).length;
    rejectUnless(
      marks <= MAX_BREAKPOINTS,
      `A maximum of ${MAX_BREAKPOINTS} blocks with cache_control may be provided. Found ${marks}.`,
    );

    return {
      model,
      maxOutputTokens,
      system: textOf(system),
      messages: objects(body.messages).flatMap(({ role, content }, index) =>
        role === 'assistant'
          ? assistantOf(blocksOf(content), model, sign, { prefix: prefixOf(body, model, index), drops })
          : userOf(blocksOf(content)),
      ),
      tools: objects(body.tools).map((tool) => ({
        name: string(tool.name),
        description: string(tool.description),
        inputSchema: object(tool.input_schema),
      })),
    };
  },

  writer({ model, body }, usage, sign) {
    const prefix = prefixOf(body, model, objects(body.messages).length);
    let index = -1;
    let called = false;
    const block = (content_block: Json, deltas: Json[], finished = true): object[] => [
      { type: 'content_block_start', index: ++index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      ...(finished ? [{ type: 'content_block_stop', index }] : []),
    ];
    // The format cannot leave usage out, so servers that have none send zeros.
    const read = {
      input_tokens: usage?.input ?? 0,
      cache_read_input_tokens: usage?.cacheRead ?? 0,
      cache_creation_input_tokens: usage?.cacheWrite ?? 0,
      output_tokens: 0,
    };
    return {
      open: () => [
        {
          type: 'message_start',
          message: {
            id: freshId('msg'),
            type: 'message',
            role: 'assistant',
            model,
            content: [],
            stop_reason: null,
            usage: read,
          },
        },
      ],
      text: (whole) =>
        block(
          { type: 'text', text: '' },
          deltasOf(whole).map((text) => ({ type: 'text_delta', text })),
        ),
      reasoning(text, finished) {
        const deltas: Json[] = deltasOf(text).map((thinking) => ({ type: 'thinking_delta', thinking }));
        if (finished) deltas.push({ type: 'signature_delta', signature: sign(model, text) + prefix });
        return block({ type: 'thinking', thinking: '', signature: '' }, deltas, finished);
      },
      call(name, json, finished) {
        called = true;
        const deltas = deltasOf(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
        return block({ type: 'tool_use', id: freshId('toolu'), name, input: {} }, deltas, finished);
      },
      error: (message) => [anthropic.error(message === 'Overloaded' ? 529 : 500, message)],
      finish: ({ reason, raw, details }) => [
        {
          type: 'message_delta',
          delta: {
            stop_reason: raw ?? (reason === 'end' && called ? 'tool_use' : STOP_REASONS[reason]),
            stop_sequence: null,
            stop_details: details && { type: 'refusal', ...details },
          },
          usage: { output_tokens: usage?.output ?? 0 },
        },
        { type: 'message_stop' },
      ],
    };
  },
};

const ofType = (blocks: Json[], wanted: string): Json[] => blocks.filter(({ type }) => type === wanted);

function imagesOf(blocks: Json[]): SeenImage[] {
  return ofType(blocks, 'image').map(({ source }) => ({
    mediaType: string(object(source).media_type),
    data: string(object(source).data),
  }));
}

/** A digest of everything before the message at `index`. A model that binds its thinking appends this to a signature. */
function prefixOf({ system, tools, messages }: Json, model: string, index: number): string {
  if (!BINDS_THINKING.test(model)) return '';
  const unmarked = (key: string, value: unknown) => (key === 'cache_control' ? undefined : value);
  const before = objects(messages)
    .slice(0, index)
    .map(({ content }) => blocksOf(content).filter(({ type }) => type !== 'thinking'));
  return `.${createHash('sha256')
    .update(JSON.stringify([system, tools, before], unmarked))
    .digest('hex')}`;
}

function dropsUnboundThinking({ thinking, model, anthropic_beta }: Json, { headers }: RawRequest): boolean {
  const { block_binding: binding } = object(thinking);
  const enabled = JSON.stringify([headers['anthropic-beta'], anthropic_beta]).includes(BINDING_BETA);
  rejectUnless(
    !binding || (enabled && BINDS_THINKING.test(string(model))),
    'thinking.block_binding: Extra inputs are not permitted',
  );
  return object(binding).prefix_mismatch_behavior === 'drop_block';
}

function assistantOf(
  blocks: Json[],
  model: string,
  sign: Sign,
  { prefix, drops }: { prefix: string; drops: boolean },
): SeenMessage {
  rejectUnless(blocks.at(-1)?.type !== 'thinking', 'The final block in an assistant message cannot be `thinking`.');
  const reasoning = ofType(blocks, 'thinking').flatMap(({ thinking, signature }) => {
    const expected = sign(model, string(thinking));
    rejectUnless(string(signature).split('.')[0] === expected, 'Invalid `signature` in `thinking` block');
    const bound = signature === expected + prefix;
    rejectUnless(bound || drops, 'Invalid `thinking` block: The block is bound to a different conversation.');
    return bound ? string(thinking) : [];
  });
  const calls = ofType(blocks, 'tool_use').map(({ id, name, input }) => {
    rejectUnless(isJson(input), 'tool_use.input: Input should be a valid dictionary');
    return { id: string(id), name: string(name), input };
  });
  return messageOf('assistant', { text: textOf(blocks), reasoning, calls });
}

function userOf(blocks: Json[]): SeenMessage[] {
  const results = ofType(blocks, 'tool_result').map(({ tool_use_id, content, is_error }) => ({
    callId: string(tool_use_id),
    text: textOf(blocksOf(content)),
    images: imagesOf(blocksOf(content)),
    isError: is_error === true,
  }));
  const rest = blocks.slice(results.length);
  rejectUnless(ofType(rest, 'tool_result').length === 0, '`tool_result` blocks must come first in their message');
  rejectUnless(
    results.every(({ isError, images }) => !isError || images.length === 0),
    'all content must be type `text` if `is_error` is true',
  );
  const user = messageOf('user', { text: textOf(rest), images: imagesOf(rest) });
  if (results.length === 0) return [user];
  return [messageOf('tool', { results }), ...(rest.length > 0 ? [user] : [])];
}
