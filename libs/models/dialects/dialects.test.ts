import { rawEvents, says, usage } from '#testing';
import { call, step, useProvider, user } from '../connect.fixture.ts';

const { connect, seen } = useProvider();

const piece = (fields, name, args) => ({
  choices: [{ delta: { tool_calls: [{ ...fields, function: { name, arguments: args } }] } }],
});
const inPieces = (fields, later, command) => [
  piece(fields, 'bash', ''),
  piece(later, undefined, '{"command":'),
  piece(later, undefined, `"${command}"}`),
];

test.each([
  [
    'one index',
    [...inPieces({ index: 0, id: 'a' }, { index: 0 }, 'ls'), ...inPieces({ index: 0, id: 'b' }, { index: 0 }, 'pwd')],
  ],
  ['no index', [...inPieces({ id: 'a' }, {}, 'ls'), ...inPieces({ id: 'b' }, {}, 'pwd')]],
  ['no index and no id', [...inPieces({}, {}, 'ls'), ...inPieces({}, {}, 'pwd')]],
  [
    'one id',
    [...inPieces({ index: 0, id: 'a' }, { index: 0 }, 'ls'), ...inPieces({ index: 1, id: 'a' }, { index: 1 }, 'pwd')],
  ],
  [
    'objects as arguments',
    [piece({ index: 0, id: 'a' }, 'bash', { command: 'ls' }), piece({ index: 0 }, 'bash', { command: 'pwd' })],
  ],
])('two calls with %s and a plain stop are two calls', async (_, events) => {
  const attempt = await connect('openai_compatible').ask([
    rawEvents(...events, { usage: { prompt_tokens: 5 } }),
    usage(null),
  ]);
  expect(attempt).toEqual({
    kind: 'replied',
    stop: 'end',
    parts: [call('ls'), call('pwd')],
    usage: expect.objectContaining({ input: 5 }),
  });
});

test('Anthropic gets cache marks on the system prompt and on the ends of this request and the last', async () => {
  const steps = [1, 2, 3].flatMap(() => step({ parts: [call('ls')] }, null));
  await connect('anthropic').ask(says('Hi.'), { messages: [user('hi'), ...steps] });
  const { system, messages } = seen().body;
  expect(system[0].cache_control).toEqual({ type: 'ephemeral' });
  expect(messages.flatMap(({ content }, index) => (content.at(-1).cache_control ? index : []))).toEqual([4, 6]);
});

test('OpenAI stores nothing, and caches by session', async () => {
  await connect('openai').ask(says('Hi.'));
  expect(seen().body).toMatchObject({ store: false, prompt_cache_key: 'sesn_1', tools: [{ strict: false }] });
});

test("a model's own output limit is kept", async () => {
  await connect('google', { config: { models: [{ id: 'm', max_output_tokens: 500 }] } }).ask(says('Hi.'));
  expect(seen().maxOutputTokens).toBe(500);
});

test.each([
  ['anthropic', 'claude-opus-5', 'max', { type: 'adaptive', display: 'summarized', effort: 'max' }],
  ['anthropic', 'claude-sonnet-4-6', 'xhigh', { type: 'adaptive', display: 'summarized', effort: 'high' }],
  ['anthropic', 'claude-haiku-4-5-20251001', 'medium', { type: 'enabled', budget_tokens: 2000 }],
  ['anthropic', 'claude-opus-4-20250514', 'low', { type: 'enabled', budget_tokens: 1024 }],
  ['anthropic', 'claude-3-haiku-20240307', 'high', {}],
  ['anthropic', 'claude-opus-5', undefined, {}],
  ['openai', 'gpt-6-sol', 'max', { effort: 'max', summary: 'auto' }],
  ['openai', 'gpt-5.4', 'max', { effort: 'xhigh', summary: 'auto' }],
  ['openai', 'my-deployment', 'max', { effort: 'high', summary: 'auto' }],
  ['openai', 'gpt-4.1', 'high', {}],
  ['google', 'gemini-3.5-flash', 'max', { thinkingLevel: 'high', includeThoughts: true }],
  ['google', 'gemini-2.5-pro', 'medium', { thinkingBudget: 4096, includeThoughts: true }],
  ['google', 'gemini-2.0-flash', 'high', {}],
  ['openai_compatible', 'm', 'xhigh', { effort: 'high' }],
  ['openai_compatible', 'gpt-4.1', 'high', {}],
  ['azure', 'gpt-5.4', 'max', { effort: 'xhigh', summary: 'auto' }],
  ['vertex', 'gemini-3.5-flash', 'low', { thinkingLevel: 'low', includeThoughts: true }],
  ['vertex', 'claude-sonnet-4-5@20250929', 'medium', { type: 'enabled', budget_tokens: 2000 }],
  ['bedrock', 'us.anthropic.claude-opus-5', 'max', { type: 'adaptive', display: 'summarized', effort: 'max' }],
  ['openrouter', 'm', 'max', { effort: 'xhigh' }],
  ['deepseek', 'deepseek-v4-pro', 'xhigh', { type: 'enabled', effort: 'max' }],
  ['mistral', 'mistral-small-latest', 'medium', { effort: 'high' }],
  ['mistral', 'magistral-medium-latest', 'high', {}],
])('%s %s at effort %s asks for %j', async (type, id, effort, expected) => {
  await connect(type, { id }).ask(says('Hi.'), { effort });
  const { thinking, output_config, reasoning, generationConfig, reasoning_effort } = seen().body;
  expect({
    effort: reasoning_effort,
    ...thinking,
    ...output_config,
    ...reasoning,
    ...generationConfig?.thinkingConfig,
  }).toEqual(expected);
  expect(seen().maxOutputTokens).toBeLessThanOrEqual(8000);
});
