import { says, usage } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

test.each([
  ['anthropic', { id: 'claude-sonnet-4-5' }, 0.03315],
  ['anthropic', { id: 'claude-sonnet-4-5', price: { input: 3, output: 15 } }, 0.03315],
  ['google', { id: 'gemini-2.5-pro' }, 0.01385],
])('%s %j is priced with its cache rates, and can have a budget', async (type, model, cost_usd) => {
  const tenant = await stack.tenant({ provider: null });
  await tenant.http.call('createProvider', { body: { ...stack.model.provider(type), models: [model] } });
  stack.model.script([says('Hi.'), usage({ input: 1000, cacheRead: 100_000, output: 10 })]);
  expect(await tenant.http.call('createRun', { body: { goal: 'go', max_cost_usd: 1, wait: true } })).toMatchObject({
    cost_usd,
  });
});

test.each(['anthropic', 'openai'])('cached tokens are counted once and priced as cached, from %s', async (provider) => {
  stack.model.script([says('Hi.'), usage({ input: 100, cacheRead: 9000, cacheWrite: 0, output: 10 })]);
  const session = await (await stack.tenant({ provider })).start('go');
  expect(await session.ended()).toMatchObject({
    usage: { input_tokens: 100, cache_read_input_tokens: 9000, cache_creation_input_tokens: 0, output_tokens: 10 },
    cost_usd: 0.00315,
  });
});

test('usage that is not reported is estimated and marked, never zero', async () => {
  stack.model.script([says('Hi.'), usage(null)]);
  const session = await (await stack.tenant({ provider: 'openai_compatible' })).start('go');
  const { model_usage, paddock } = await session.next('span.model_request_end');
  expect(paddock.estimated).toBe(true);
  expect(Math.min(model_usage.input_tokens, model_usage.output_tokens, paddock.cost_usd)).toBeGreaterThan(0);
});
