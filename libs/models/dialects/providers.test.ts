// The rules of single providers and model families.
import { bash, endsWith, httpError, OPENROUTER_COST, PIXEL_PNG, rawEvents, refuses, says, thinks } from '#testing';
import { call, step, text, tool, useProvider, user } from '../connect.fixture.ts';

const { server, connect, seen } = useProvider();
/** A server with one provider's rules, added under the plain type. */
const compatibleWith = (type, id) => connect('openai_compatible', { id, config: { baseUrl: server().urlOf(type) } });
const foreignStep = () => step({ parts: [call('ls')] }, null);

describe.each([
  ['its own type', (type, id) => connect(type, { id })],
  ['openai_compatible', compatibleWith],
])('as %s', (_, open) => {
  test("DeepSeek gets its reasoning back, and the field on another model's calls", async () => {
    const model = open('deepseek', 'deepseek-v4-pro');
    const messages = [user('hi'), ...foreignStep()];
    const first = await model.ask([thinks('Hmm.'), bash('pwd')], { messages });
    await model.ask(says('Done.'), { messages: [...messages, ...step(first, model.origin)] });
    expect(seen().body.messages.flatMap(({ reasoning_content }) => reasoning_content ?? [])).toEqual(['', 'Hmm.']);
    expect(server().rejections).toEqual([]);
  });

  test('Mistral gets call ids of nine characters, which stay the same, and no user straight after a result', async () => {
    const model = open('mistral', 'devstral-2512');
    const messages = [user('hi'), ...foreignStep(), ...foreignStep()];
    const idsOf = () => seen().messages.flatMap(({ calls }) => calls.map(({ id }) => id));
    expect(await model.ask(says('One.'), { messages, effort: 'high' })).toMatchObject({ kind: 'replied' });
    const before = idsOf();
    expect(await model.ask(says('Two.'), { messages: [...messages, user('steer')] })).toMatchObject({
      kind: 'replied',
    });
    expect(idsOf()).toEqual(before);
  });

  test('OpenRouter gets cache marks for Claude and its reasoning_details back, and its upstream error is read', async () => {
    const model = open('openrouter', 'anthropic/claude-opus-5');
    const first = await model.ask([thinks('Let me see.'), bash('ls')]);
    expect(await model.ask(says('Done.'), { messages: [user('hi'), ...step(first, model.origin)] })).toMatchObject({
      kind: 'replied',
    });
    const { messages } = seen().body;
    expect(messages[2].reasoning_details).toMatchObject([{ text: 'Let me see.', signature: expect.any(String) }]);
    expect(messages.flatMap(({ role, content }) => (content?.at(-1).cache_control ? role : []))).toEqual([
      'system',
      'user',
      'tool',
    ]);

    const refused = await model.ask(httpError(400, { message: 'prompt is too long: 9000 tokens > 8000 maximum' }));
    expect(refused).toMatchObject({ cause: 'overflow', limit: 8000, message: expect.stringContaining('too long') });
  });

  test("an Azure deployment's URL works as the portal shows it, with a reasoning model", async () => {
    const url = '/azure/openai/deployments/mine/chat/completions?api-version=2025-01-01-preview';
    const type = open === compatibleWith ? 'openai_compatible' : 'azure';
    const model = connect(type, { id: 'mine', config: { baseUrl: server().url + url } });
    expect(await model.ask(says('Hi.'))).toMatchObject({ kind: 'replied' });
    expect(seen()).toMatchObject({ url, body: { max_completion_tokens: 8000 } });
  });
});

test("Vertex's URL works under the type google too", async () => {
  const baseUrl = `${server().urlOf('vertex')}/publishers/google`;
  expect(await connect('google', { config: { baseUrl } }).ask(says('Hi.'))).toMatchObject({ kind: 'replied' });
});

test('a server gets reasoning back in the field that it sent it in', async () => {
  const model = connect('vllm');
  const first = await model.ask([thinks('Hmm.'), bash('ls')]);
  await model.ask(says('Done.'), { messages: [user('hi'), ...step(first, model.origin)] });
  expect(Object.keys(seen().body.messages[2])).toEqual(['role', 'content', 'tool_calls', 'reasoning']);
});

test('what OpenRouter charged stands in for the price, unless one was typed', async () => {
  expect(await connect('openrouter').ask(says('Hi.'))).toMatchObject({ costUsd: OPENROUTER_COST });
  const models = [{ id: 'm', price: { input: 1, output: 1 } }];
  expect(await connect('openrouter', { config: { models } }).ask(says('Hi.'))).not.toHaveProperty('costUsd');
});

describe.each([
  ['anthropic', 'claude-opus-5-5', 'max'],
  ['anthropic', 'claude-fable-5-1', undefined],
  ['bedrock', 'global.anthropic.claude-sonnet-5-5', 'high'],
  ['vertex', 'claude-opus-5-5', undefined],
])('%s %s at effort %s, which binds its thinking to what came before', (type, id, effort) => {
  test.each([
    ['nothing', {}, [['One.'], ['Two.']]],
    ['the system prompt', { system: 'Be long.' }, [[], ['Two.']]],
    ['the tools', { tools: [tool('bash'), tool('read')] }, [[], ['Two.']]],
  ])('goes on when %s has changed, with the thinking that still fits', async (_, change, reasoning) => {
    const model = connect(type, { id });
    const messages = [user('hi'), ...step(await model.ask([thinks('One.'), bash('ls')], { effort }), model.origin)];
    messages.push(
      ...step(await model.ask([thinks('Two.'), bash('ls')], { effort, messages, ...change }), model.origin),
    );
    await model.ask(says('Done.'), { effort, messages, ...change });
    expect(server().rejections).toEqual([]);
    expect([1, 3].map((index) => seen().messages[index].reasoning)).toEqual(reasoning);
  });
});

test.each([
  ['google', 'UNEXPECTED_TOOL_CALL', { cause: 'invalid_reply' }],
  ['google', 'MALFORMED_RESPONSE', { cause: 'invalid_reply' }],
  ['google', 'OTHER', { cause: 'invalid_reply' }],
  ['vertex', 'MISSING_THOUGHT_SIGNATURE', { cause: 'invalid_reply' }],
  ['google', 'RECITATION', { stop: 'refusal', stopDetails: { explanation: "The provider's reason is RECITATION." } }],
  ['bedrock', 'malformed_tool_use', { cause: 'invalid_reply' }],
  ['bedrock', 'model_context_window_exceeded', { stop: 'length' }],
  ['deepseek', 'insufficient_system_resource', { cause: 'unavailable' }],
  ['vllm', 'abort', { cause: 'unavailable' }],
  ['openai_compatible', 'function_call_filter: MALFORMED_FUNCTION_CALL', { cause: 'invalid_reply' }],
  ['openai_compatible', 'model_length', { stop: 'length' }],
  ['openai_compatible', 'eos_token', { stop: 'end' }],
])('a reply of %s that ends with %s is %j', async (type, reason, expected) => {
  const attempt = await connect(type).ask([says('So'), endsWith(reason)]);
  expect(attempt).toMatchObject({ ...expected, ...(expected.cause && { message: expect.stringContaining(reason) }) });
});

test("a refusal has Anthropic's category, and an unknown one is quoted in the explanation", async () => {
  const detailsOf = async (details) => (await connect('anthropic').ask(refuses('', details))).stopDetails;
  expect(await detailsOf({ category: 'cyber', explanation: 'No.' })).toEqual({
    type: 'refusal',
    category: 'cyber',
    explanation: 'No.',
  });
  expect(await detailsOf({ category: 'new' })).toMatchObject({
    category: null,
    explanation: expect.stringContaining('new'),
  });
});

test.each(['anthropic', 'openai', 'google', 'bedrock', 'deepseek', 'openrouter'])(
  '%s names its output cap in a refusal',
  async (type) => {
    server().maxOutputTokens = 4096;
    expect(await connect(type).ask()).toMatchObject({ cause: 'output_limit', limit: 4096 });
  },
);

test.each(['anthropic', 'google', 'mistral', 'vllm', 'llama_cpp'])('%s names its window in a refusal', async (type) => {
  server().contextWindow = 1000;
  expect(await connect(type).ask(null, { messages: [user('word '.repeat(1000))] })).toMatchObject({
    cause: 'overflow',
    limit: 1000,
  });
});

test('Ollama is asked for no effort of a model that cannot think, and is sent no PDF', async () => {
  const pdf = { type: 'image', mediaType: 'application/pdf', data: 'JVBERi0=' };
  const model = connect('ollama', { config: { reported: { 'm:latest': { thinks: false } } } });
  expect(await model.ask(says('Hi.'), { effort: 'high', messages: [user(pdf)] })).toMatchObject({
    parts: [text('Hi.')],
  });
  expect(seen().messages[0].text).toContain('A PDF was left out');
});

test('an image that llama.cpp cannot take is a refusal of the content, though its status is 500', async () => {
  const messages = [user({ type: 'image', mediaType: 'image/png', data: PIXEL_PNG })];
  expect(await connect('llama_cpp', { id: 'text-only' }).ask(null, { messages })).toMatchObject({ cause: 'rejected' });
});

test('llama.cpp is sent no pattern, since it refuses most', async () => {
  const inputSchema = { type: 'object', properties: { id: { type: 'string', pattern: '[a-z]+', maxLength: 5000 } } };
  await connect('llama_cpp').ask(says('Hi.'), { tools: [{ ...tool('find'), inputSchema }] });
  expect(seen().tools[0].inputSchema.properties.id).toEqual({ type: 'string', description: 'Matches [a-z]+' });
});

test('an event that the format does not have is quoted', async () => {
  const attempt = await connect('anthropic').ask(rawEvents({ type: 'content_block_delta', odd: 1 }));
  expect(attempt).toMatchObject({ cause: 'invalid_reply', message: expect.stringContaining('"odd":1') });
});
