import { MODEL_ID } from '#testing';
import { useProvider } from '../connect.fixture.ts';
import { listModels, readListing, resolveModel } from '../index.ts';

const { server, access, configOf } = useProvider();

const SONNET = { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 };
const factsOf = (type, model, fields) =>
  listModels([configOf(type, { models: [model], ...fields })], { demo: false })[0];
const signal = new AbortController().signal;

// The figures are those of the makers' own price lists.
test.each([
  ['anthropic', 'claude-sonnet-4-5', 200_000, 64_000, SONNET],
  ['anthropic', 'claude-sonnet-4-5-20250929', 200_000, 64_000, SONNET],
  ['anthropic', 'claude-opus-4-6', 1_000_000, 128_000, { input: 5, output: 25, cache_read: 0.5 }],
  ['bedrock', 'global.anthropic.claude-sonnet-4-5-20250929-v1:0', 200_000, 64_000, SONNET],
  ['bedrock', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', 200_000, 64_000, { input: 3.3, output: 16.5 }],
  ['vertex', 'claude-sonnet-4-5@20250929', 200_000, 64_000, SONNET],
  ['openrouter', 'anthropic/claude-sonnet-4.5', expect.any(Number), 64_000, SONNET],
  ['openai_compatible', 'claude-sonnet-4-5', 200_000, 64_000, SONNET],
  ['openai', 'gpt-5', 400_000, 128_000, { input: 1.25, output: 10, cache_read: 0.125 }],
  ['azure', 'gpt-4o', 128_000, 16_384, { input: 2.5, output: 10, cache_read: 1.25 }],
  ['google', 'gemini-2.5-pro', 1_048_576, 65_536, { input: 1.25, output: 10 }],
])('%s %s is known by its name alone', (type, id, context_window, max_tokens, price) => {
  expect(factsOf(type, { id })).toMatchObject({ context_window, max_input_tokens: context_window, max_tokens, price });
});

test('an open model is not given the price or the window that it has at its maker', () => {
  const unknown = { context_window: 32_768, max_tokens: null };
  expect(factsOf('openai_compatible', { id: 'deepseek-v4-pro' })).toMatchObject({ ...unknown, price: null });
  expect(factsOf('vllm', { id: 'deepseek-v4-pro' })).toMatchObject({ ...unknown, price: { input: 0, output: 0 } });
  expect(factsOf('deepseek', { id: 'deepseek-v4-pro' })).toMatchObject({ context_window: 1_000_000 });
});

test('what is typed wins over the provider, and the provider over the catalogue', () => {
  const id = 'claude-sonnet-4-5';
  const reported = { [id]: { context_window: 150_000, max_output_tokens: 9000 } };
  expect(factsOf('anthropic', { id, max_output_tokens: 500 }, { reported })).toMatchObject({
    context_window: 150_000,
    max_tokens: 500,
    sources: { context_window: 'provider', max_tokens: 'typed', price: 'catalogue' },
  });
});

test('a typed window can lower the one that Ollama holds, but not raise it', () => {
  const reported = { 'm:latest': { context_window: 8192 } };
  const windowOf = (context_window) => factsOf('ollama', { id: 'm', context_window }, { reported }).context_window;
  expect([windowOf(4000), windowOf(128_000)]).toEqual([4000, 8192]);
});

test("a typed price without cache rates gets the model's own discounts", () => {
  const priceOf = (id, price) => factsOf('anthropic', { id, price }).price;
  expect(priceOf('claude-sonnet-4-5', { input: 3, output: 15 })).toEqual(SONNET);
  expect(priceOf('claude-sonnet-4-5', { input: 2, output: 9, cache_write: 0 })).toEqual({
    input: 2,
    output: 9,
    cache_read: 0.2,
    cache_write: 0,
  });
  expect(priceOf('unknown', { input: 3, output: 15 })).toEqual({ input: 3, output: 15 });
});

test('a model that charges more for long requests has its tiers, unless its price was typed', () => {
  const tiersOf = (model) =>
    resolveModel(model.id, [configOf('google', { models: [model] })], { demo: false }).info.priceTiers;
  expect(tiersOf({ id: 'gemini-2.5-pro' })).toMatchObject([{ above: 200_000, price: { input: 2.5, output: 15 } }]);
  expect(tiersOf({ id: 'gemini-2.5-pro', price: { input: 1, output: 1 } })).toBeUndefined();
});

test('a name of your own is known by its base model', () => {
  expect(factsOf('bedrock', { id: 'arn:aws:bedrock:1', base_model: 'claude-sonnet-4-5' })).toMatchObject({
    price: SONNET,
  });
});

async function listed(type, fields) {
  const config = configOf(type, { models: [{ id: MODEL_ID }], ...fields });
  const { reported } = await readListing(config, access(), { signal });
  return listModels([{ ...config, reported }], { demo: false })[0];
}

test.each([
  ['anthropic', { max_tokens: 7000 }],
  ['google', { max_tokens: 7000 }],
  ['openrouter', { max_tokens: 7000, price: SONNET }],
  ['mistral', {}],
  ['vllm', {}],
  ['llama_cpp', {}],
  ['ollama', {}],
])("%s's own listing is read, also where it is added as a compatible server", async (type, more) => {
  Object.assign(server(), { contextWindow: 50_000, maxOutputTokens: 7000 });
  const expected = { context_window: 50_000, ...more };
  expect(await listed(type)).toMatchObject(expected);
  if (type === 'anthropic' || type === 'google') return;
  expect(await listed('openai_compatible', { baseUrl: server().urlOf(type) })).toMatchObject(expected);
});

test("Azure's listing says which model a deployment has", async () => {
  expect(await listed('azure')).toMatchObject({ context_window: 400_000, price: { input: 1.25 } });
});

test('Ollama is made to load a model only while its window is unknown', async () => {
  const reported = { [`${MODEL_ID}:latest`]: { context_window: 9000 } };
  expect(await listed('ollama', { reported })).toMatchObject({ context_window: 9000 });
  expect(server().loaded).toBe(false);
  server().loaded = true;
  expect(await listed('ollama', { reported })).toMatchObject({ context_window: 200_000 });
});

test("Ollama's window is found when the model's weights are loaded under another name", async () => {
  const details = { family: 'llama', parameter_size: '134.52M', quantization_level: 'Q8_0' };
  const replies = {
    '/v1/models': { data: [{ id: 'mine:latest', owned_by: 'library' }] },
    '/api/show': { details },
    '/api/generate': { done: true },
    '/api/ps': {
      models: [
        { name: 'other', details: {}, context_length: 2000 },
        { name: 'base', details, context_length: 9000 },
      ],
    },
  };
  const fetch = async (url) => Response.json(replies[new URL(url).pathname]);
  const config = configOf('ollama', { baseUrl: server().url, models: [{ id: 'mine' }] });
  expect((await readListing(config, { apiKey: null, fetch }, { signal })).reported).toEqual({
    'mine:latest': { context_window: 9000 },
  });
});

test('figures that make no sense are left out of a listing', async () => {
  const data = [
    { id: 'a', context_length: -1, max_completion_tokens: 'many', pricing: { prompt: '-1', completion: '-1' } },
    { id: '__proto__', context_length: 5000 },
  ];
  const fetch = async () => Response.json({ data });
  const { reported } = await readListing(configOf('openrouter'), { apiKey: null, fetch }, { signal });
  expect(Object.entries(reported)).toEqual([['__proto__', { context_window: 5000 }]]);
});
