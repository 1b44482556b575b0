import { bash, MODEL_ID, says, usage } from '#testing';
import { put } from './policy.fixture.ts';
import { useStack } from './stack.fixture.ts';

const stack = useStack();
const MODEL = `anthropic/${MODEL_ID}`;
const THREE_DOLLARS = usage({ input: 500_000, output: 100_000 });
const usageOf = ({ http }, query?) => http.call('getUsage', { query });

async function turn(session, ...replies) {
  stack.model.script(...replies);
  await session.send('go');
  return session.ended();
}

/** A model whose context holds the expensive replies of these tests, and one without a price. */
async function tenantWith(policy) {
  const tenant = await stack.tenant({ policy, provider: null });
  const provider = stack.model.provider('anthropic');
  const models = [{ ...provider.models[0], context_window: 2_000_000 }, { id: 'free' }];
  await tenant.http.call('createProvider', { body: { ...provider, models } });
  return tenant;
}

test('the monthly cost stops every session of the tenant, and one goes on once it is raised', async () => {
  const tenant = await tenantWith({ limits: { monthly_cost_usd: 3 } });
  const session = await tenant.session();
  const stopped = { outcome: 'budget_reached', message: expect.stringContaining('limits.monthly_cost_usd of $3') };
  expect(await turn(session, [bash('touch a'), THREE_DOLLARS])).toMatchObject({ ...stopped, steps: 1 });
  expect(await turn(await tenant.session())).toMatchObject({ ...stopped, steps: 0 });
  expect(await usageOf(tenant)).toMatchObject({ month_to_date: { cost_usd: 3 }, monthly_limit_usd: 3 });

  await put(tenant, { limits: { monthly_cost_usd: 10 } });
  expect(await turn(session, says('Done.'))).toMatchObject({ outcome: 'completed' });
  expect(await session.file('a')).toBe('');
});

test('a cost limit warns of a model without a price when it is saved, and stops its turns', async () => {
  const tenant = await tenantWith('open');
  const session = await tenant.session({ agent: await tenant.agent({ model: 'free' }) });
  const limits = { monthly_cost_usd: 100 };
  expect((await put(tenant, { limits, models: MODEL_ID })).warnings).toEqual([]);
  const { warnings } = await put(tenant, { limits });
  expect(warnings).toMatchObject([
    { path: 'limits.monthly_cost_usd', message: expect.stringContaining(': anthropic/free.') },
  ]);
  expect((await tenant.http.call('getPolicy')).warnings).toEqual(warnings);
  expect(await turn(session)).toMatchObject({
    outcome: 'budget_reached',
    message: expect.stringContaining('no price'),
  });
  expect(stack.model.requests).toEqual([]);
});

test('the step limit stops a turn, and the next goes further once it is raised', async () => {
  const tenant = await tenantWith({ limits: { max_steps: 2 } });
  const session = await tenant.session();
  expect(await turn(session, bash('true'), bash('true'))).toMatchObject({
    outcome: 'max_steps',
    message: expect.stringContaining("2 steps (the policy's limits.max_steps)"),
  });
  await put(tenant, { limits: { max_steps: 3 } });
  expect(await turn(session, bash('true'), bash('true'), says('Done.'))).toMatchObject({ outcome: 'completed' });
});

test('a model that the policy leaves out gets no request until it is added', async () => {
  const tenant = await tenantWith({ models: 'claude-*' });
  const session = await tenant.session();
  expect(await turn(session)).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining(`allow the model ${MODEL}`),
  });
  expect(stack.model.requests).toEqual([]);
  await put(tenant, { models: 'anthropic/*' });
  expect(await turn(session, says('Done.'))).toMatchObject({ outcome: 'completed' });
});

test('usage adds up by day, agent and model, outlives its sessions, and never shows an unpriced request as free', async () => {
  const tenant = await tenantWith('open');
  const [paid, free] = [await tenant.agent({ name: 'Paid' }), await tenant.agent({ name: 'Free', model: 'free' })];
  const session = await tenant.session({ agent: paid });
  await turn(session, [bash('true'), THREE_DOLLARS], [says('Done.'), THREE_DOLLARS]);
  await turn(await tenant.session({ agent: free }), [says('Done.'), usage({ input: 7, cacheRead: 5, output: 1 })]);
  await tenant.http.call('deleteSession', { params: session.params });
  await stack.sql("UPDATE usage_days SET day = '2020-02-29' WHERE agent_id = $1", [paid]);

  const six = { requests: 2, cost_usd: 6, usage: { input_tokens: 1_000_000, output_tokens: 200_000 } };
  const unpriced = { requests: 1, unpriced_requests: 1, cost_usd: null, usage: { cache_read_input_tokens: 5 } };
  expect(await usageOf({ http: await tenant.withRole('viewer') }, { from: '2020-01-01' })).toMatchObject({
    total: { requests: 3, cost_usd: null, priced_cost_usd: 6 },
    by_day: [{ day: '2020-02-29', ...six }, unpriced],
    by_agent: [
      { agent_id: paid, agent_name: 'Paid', ...six },
      { agent_name: 'Free', ...unpriced },
    ],
    by_model: [
      { model: MODEL, ...six },
      { model: 'anthropic/free', ...unpriced },
    ],
    month_to_date: unpriced,
    monthly_limit_usd: null,
  });
  expect((await usageOf(tenant)).total).toMatchObject(unpriced);
  for (const query of [
    { to: '2020-02-29' },
    { from: '2020-01-01', agent_id: paid },
    { from: '2020-01-01', model: MODEL },
  ])
    expect((await usageOf(tenant, query)).total).toMatchObject(six);
  expect(await usageOf(await stack.tenant(), { from: '2020-01-01' })).toMatchObject({
    total: { cost_usd: 0 },
    by_day: [],
  });
  for (const from of ['2021-02-29', '0000-01-01', '9999-01-01', 'May'])
    expect((await tenant.http.refusal('getUsage', { query: { from } })).message).toMatch(/^from: /);
});

test("the baseline's limit holds where it is the lower one", async () => {
  const tenant = await tenantWith({ limits: { max_steps: 50, monthly_cost_usd: 5 } });
  await stack.operator.call('putBaseline', { body: { limits: { max_steps: 1, monthly_cost_usd: 1000 } } });
  expect(await turn(await tenant.session(), bash('true'))).toMatchObject({ outcome: 'max_steps', steps: 1 });
  expect((await usageOf(tenant)).monthly_limit_usd).toBe(5);
  await stack.operator.call('putBaseline', { body: 'default: allow' });
});
