import { readSettings } from '#settings';
import * as fixture from '../session.fixture.ts';

const PRICE = { input: 1, output: 10 };
const modelNamed = (id, more) => fixture.modelNamed(id, { price: PRICE, ...more });
const failing = (cause) => ({ kind: 'failed', cause, message: `It is ${cause}.`, usage: null });
const reply = (usage = null) => ({ kind: 'replied', parts: [{ type: 'text', text: 'Done.' }], stop: 'end', usage });
const defaults = readSettings({});

/** Runs one turn on a clock that jumps over waits. `answer` is given each request's effect and the seconds so far. */
async function turn(
  answer,
  { model = modelNamed('p/first'), fallbacks = [], policy = {}, budget = null, effort, jitter = 0 } = {},
) {
  const session = new fixture.SimulatedSession({
    agent: { model: { id: 'p/first', effort } },
    session: { budget },
    model: model ? { ok: true, info: model } : { ok: false, message: 'No provider serves it.' },
    fallbacks,
    policies: fixture.policy(policy),
    limits: {
      maxSteps: 9,
      maxOutputTokens: defaults.PADDOCK_MAX_OUTPUT_TOKENS ?? null,
      attempts: defaults.PADDOCK_MODEL_ATTEMPTS,
      maxRetryWaitMs: 3_600_000,
    },
    jitter,
  });
  session.send();
  const asked = [];
  for (let result = null; ;) {
    const { effect, until } = await session.advance(result);
    const seconds = (session.now = until ?? session.now) / 1000;
    if (until === null)
      return { asked, seconds, ended: session.log.findLast(({ event }) => event.type === 'turn.ended').event };
    if (effect) asked.push(effect);
    result = effect ? { ...effect, attempt: answer(effect, seconds), streamed: [] } : null;
  }
}

const modelsIn = ({ asked }) => [...new Set(asked.map(({ model }) => model.id))];

test('by default an overload of two minutes is waited out', async () => {
  const { ended } = await turn((_, seconds) => (seconds < 120 ? failing('overloaded') : reply()));
  expect(ended.outcome).toBe('completed');
});

test.each([
  [0, 150, 160],
  [1, 300, 310],
])('with a jitter of %i, a longer one leads to the fallback model after %i s', async (jitter, least, most) => {
  const run = await turn(({ model }) => (model.id === 'p/first' ? failing('overloaded') : reply()), {
    fallbacks: [modelNamed('q/second')],
    jitter,
  });
  expect([run.ended.outcome, modelsIn(run)]).toEqual(['completed', ['p/first', 'q/second']]);
  expect(run.seconds).toBeGreaterThan(least);
  expect(run.seconds).toBeLessThan(most);
});

test('each fallback model is tried once and in order, unless the policy or a budget rules it out', async () => {
  const fallbacks = ['q/a', 'x/barred', 'q/unpriced', 'p/first', 'q/b', 'q/a'].map((id) =>
    modelNamed(id, id === 'q/unpriced' && { price: null }),
  );
  const budget = { type: 'limit', max_list_cost: { amount: '100', currency: 'USD' } };
  const run = await turn(() => failing('billing'), { fallbacks, budget, policy: { models: ['p/*', 'q/*'] } });
  expect(run.asked.map(({ model }) => model.id)).toEqual(['p/first', 'q/a', 'q/b']);
  expect([run.ended.outcome, run.seconds]).toEqual(['failed', 0]);
});

test('a model that is gone is fallen back from, and a request that is refused for its content is not', async () => {
  const fallbacks = [modelNamed('q/second')];
  expect(modelsIn(await turn(() => reply(), { model: null, fallbacks }))).toEqual(['q/second']);
  expect(modelsIn(await turn(() => failing('rejected'), { fallbacks }))).toEqual(['p/first']);
});

test.each([
  [{ maxOutputTokens: 64_000 }, undefined, 64_000],
  [{ maxOutputTokens: 128_000, contextWindow: 1_000_000 }, 'max', 128_000],
  [{}, 'max', 64_000],
  [{}, undefined, 32_000],
])('a model with %j at effort %s may write %i tokens', async (limits, type, tokens) => {
  const { asked } = await turn(() => reply(), { model: modelNamed('p/first', limits), effort: type && { type } });
  expect(asked[0].request.maxOutputTokens).toBe(tokens);
});

test('the input and the output limit together fit a small window', async () => {
  const [{ request, estimatedTokens }] = (
    await turn(() => reply(), { model: modelNamed('p/first', { contextWindow: 8000 }) })
  ).asked;
  expect(request.maxOutputTokens + estimatedTokens).toBeLessThan(8000);
});

test.each([
  [200_000, 0.2001],
  [200_001, 0.400202],
])('a request that reads %i tokens is charged at its tier', async (input, cost) => {
  const model = modelNamed('p/first', { priceTiers: [{ above: 200_000, price: { input: 2, output: 20 } }] });
  const { ended } = await turn(() => reply({ input, cacheRead: 0, cacheWrite: 0, output: 10 }), { model });
  expect(ended.cost_usd).toBe(cost);
});

test('an outage does not use up the tries that invalid replies have', async () => {
  const causes = ['overloaded', 'overloaded', 'invalid_reply', 'invalid_reply'];
  expect((await turn(() => (causes.length > 0 ? failing(causes.shift()) : reply()))).ended.outcome).toBe('completed');
  expect((await turn(() => failing('invalid_reply'))).asked).toHaveLength(3);
});
