import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { promisify } from 'node:util';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { textOf } from '#protocol';
import { bash, calls, eventually, MODEL_ID, says, TestSession, toolset } from '#testing';
import { exampleOf } from '../fixtures/manual.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

const inputSchema = { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] } as const;
const custom = (name, permission = 'always_allow') => ({
  type: 'custom',
  name,
  description: `Does ${name} for an order.`,
  input_schema: inputSchema,
  permission_policy: { type: permission },
});
const TOOLS = [...toolset(), custom('look_up'), custom('refund', 'always_ask'), custom('erase')];
const rules = [{ name: 'keep-orders', decision: 'deny', tool: 'custom:erase' }];

const resultFor = ({ id }, text) => ({
  type: 'user.custom_tool_result',
  custom_tool_use_id: id,
  content: [{ type: 'text', text }],
});
const lastResults = () => stack.model.requests.at(-1).messages.findLast(({ role }) => role === 'tool').results;
const outcomes = async (session) =>
  (await session.events('user.custom_tool_result')).map(({ paddock }) => paddock.outcome);
const refusalOf = (session, ...events) =>
  session.http.refusal('sendEvents', { params: session.params, body: { events } });

let tenant, agent;
beforeAll(async () => {
  tenant = await stack.tenant({ policy: { default: 'allow', rules } });
  agent = await tenant.agent({ tools: TOOLS });
});

/** The official tool runner, which notes each call that it runs. */
function serve(session, act = ({ order }) => `Order ${order} is done.`) {
  const ran = [];
  const tools = ['look_up', 'refund', 'erase'].map((name) =>
    betaTool({
      name,
      description: name,
      inputSchema,
      run(input, context) {
        ran.push(`${name} ${input.order}`);
        return act(input, context);
      },
    }),
  );
  const runner = officialClient(session.http).sessions.events.toolRunner(session.id, { tools });
  const served = finished(Readable.from(runner).resume());
  return {
    ran,
    async stop() {
      runner.abort();
      await served;
    },
  };
}

test("the SDK's tool runner serves one reply's calls in order, and only those that the gate and people allow", async () => {
  stack.model.script(
    [
      bash('echo first'),
      calls('look_up', { order: 'a' }),
      calls('refund', { order: 'allowed-when-due' }),
      calls('refund', { order: 'denied-when-due' }),
      calls('erase', { order: 'a' }),
      calls('refund', { order: 'allowed-early' }),
      calls('refund', { order: 'denied-early' }),
      calls('look_up', { order: 'broken' }),
    ],
    says('Done.'),
  );
  const session = await tenant.session({ agent });
  const runner = serve(session, ({ order }) => {
    if (order === 'broken') throw new Error('No such order');
    return `Order ${order} is done.`;
  });
  await session.send('Go.');
  const asked = [];
  while (asked.length < 4) asked.push(await session.approval());
  await session.decide(asked[2], 'allow');
  await session.decide(asked[3], 'deny', { reason: 'Too old.' });
  for (const [index, result] of ['allow', 'deny'].entries()) {
    const due = await session.next('agent.custom_tool_use', ({ id }) => id === asked[index].tool_use_id);
    expect(due).toMatchObject({ name: 'refund', evaluated_permission: 'ask' });
    expect(runner.ran).not.toContain(`refund ${due.input.order}`);
    await session.post({ type: 'user.tool_confirmation', tool_use_id: due.id, result });
  }
  expect((await session.ended()).outcome).toBe('completed');
  await runner.stop();

  expect(runner.ran).toEqual(['look_up a', 'refund allowed-when-due', 'refund allowed-early', 'look_up broken']);
  expect(await outcomes(session)).toEqual(['ran', 'ran', 'denied', 'denied', 'ran', 'denied', 'ran']);
  expect(lastResults().map(({ text, isError }) => [text, isError])).toEqual([
    [expect.stringContaining('first'), false],
    ['Order a is done.', false],
    ['Order allowed-when-due is done.', false],
    [expect.stringContaining('Denied by the approver'), true],
    [expect.stringContaining('keep-orders'), true],
    ['Order allowed-early is done.', false],
    [expect.stringContaining('Too old.'), true],
    [expect.stringContaining('No such order'), true],
  ]);
  const order = (await session.events()).map(({ type }) => type);
  expect(order.indexOf('agent.tool_result')).toBeLessThan(order.indexOf('agent.custom_tool_use'));
});

test('a run waits for its result as a row, and a runner that starts later finds the call', async () => {
  stack.model.script(calls('look_up', { order: 'a' }), says('It is done.'));
  const body = { goal: 'Go.', agent, unattended: true, wait: true };
  const run = await tenant.http.call('createRun', { body });
  expect(run.status).toBe('waiting');
  const session = new TestSession(tenant.http, run.session_id);
  const call = await session.next('agent.custom_tool_use');
  expect((await session.next('session.status_idle')).stop_reason).toEqual({
    type: 'requires_action',
    event_ids: [call.id],
  });
  expect(await stack.sql('SELECT lease_owner FROM sessions WHERE id = $1', [session.id])).toEqual([
    { lease_owner: null },
  ]);

  const runner = serve(session);
  await session.ended();
  await runner.stop();
  expect(await tenant.http.call('getRun', { params: { id: run.id } })).toMatchObject({
    status: 'completed',
    text: 'It is done.',
  });
  expect(runner.ran).toEqual(['look_up a']);
});

test('an interrupt stops the tool that the runner is running, and it begins no other', async () => {
  stack.model.script([calls('look_up', { order: 'slow' }), calls('look_up', { order: 'next' })], says('Hello.'));
  const session = await tenant.start('Go.', { agent });
  let stopped = Promise.resolve('');
  const runner = serve(session, (_input, { signal }) => (stopped = once(signal, 'abort').then(() => 'Too late.')));
  await eventually(() => runner.ran.length > 0);
  await session.interrupt();
  expect((await session.ended()).outcome).toBe('interrupted');
  await stopped;

  const [slow] = await session.events('agent.custom_tool_use');
  const [counted] = await session.post(resultFor(slow, 'Late.'));
  expect(counted).toMatchObject({ is_error: true, paddock: { outcome: 'unknown', actor: { type: 'system' } } });
  await session.send('Hi.');
  await session.ended();
  await runner.stop();
  expect(runner.ran).toEqual(['look_up slow']);
  expect(await outcomes(session)).toEqual(['unknown', 'not_started']);
});

test('the first result counts; one that is early, empty or huge is refused or made fit', async () => {
  stack.model.script(
    [calls('refund', { order: 'a' }), ...['b', 'c', 'd'].map((order) => calls('look_up', { order }))],
    says('Done.'),
  );
  const session = await tenant.start('Go.', { agent });
  const refund = await session.next('agent.custom_tool_use');
  const [, notDue] = await session.events('tool.queued');
  expect((await refusalOf(session, resultFor(refund, 'Early.'))).message).toMatch(
    /custom_tool_use_id: waits for an approval/,
  );
  expect((await refusalOf(session, resultFor({ id: notDue.tool_use_id }, 'Early.'))).message).toMatch(
    /is not a custom call/,
  );
  const approver = new TestSession(await tenant.withRole('approver'), session.id);
  expect((await refusalOf(approver, resultFor(refund, 'Mine.'))).status).toBe(403);

  const confirmation = { type: 'user.tool_confirmation', tool_use_id: refund.id, result: 'allow' };
  const [, first, second] = await session.post(confirmation, resultFor(refund, 'First.'), resultFor(refund, 'Second.'));
  expect(second).toEqual(first);

  const huge = `start ${'x'.repeat(1_000_000)} end`;
  const due = await session.next('agent.custom_tool_use');
  const racers = await Promise.all([1, 2, 3].map(() => session.post(resultFor(due, huge))));
  expect(new Set(racers.map(([{ id }]) => id)).size).toBe(1);
  expect(textOf(racers[0][0].content)).toBe(huge);
  await session.post({ ...resultFor(await session.next('agent.custom_tool_use')), content: undefined });
  await session.post({ ...resultFor(await session.next('agent.custom_tool_use'), ''), is_error: true });

  expect((await session.ended()).outcome).toBe('completed');
  const [small, cut, ...empty] = lastResults();
  expect(small.text).toBe('First.');
  expect(cut.text).toMatch(/^start x+\n\[… \d+ characters left out …]\nx+ end$/);
  expect(cut.text.length).toBeLessThanOrEqual(30_000);
  expect(empty.map(({ isError }) => isError)).toEqual([false, true]);
  expect(await outcomes(session)).toEqual(['ran', 'ran', 'ran', 'ran']);
});

test('an input that its schema refuses reaches no client and no approver, even if the schema has a flaw', async () => {
  const flawed = {
    ...custom('flawed'),
    input_schema: { ...inputSchema, properties: { order: { type: 'string', pattern: '(' } } },
  };
  const shadowing = await tenant.agent({ tools: [...TOOLS, flawed, custom('bash')] });
  stack.model.script(
    [calls('refund', { order: 42 }), calls('look_up', {}), calls('flawed', {}), bash('true')],
    calls('flawed', { order: 'a' }),
  );
  const session = await tenant.start('Go.', { agent: shadowing });
  expect(await session.next('agent.custom_tool_use')).toMatchObject({ name: 'flawed', input: { order: 'a' } });
  expect(await session.results()).toMatchObject([
    { outcome: 'invalid', text: expect.stringContaining('input/order: must be string') },
    { outcome: 'invalid', text: expect.stringContaining("required property 'order'") },
    { outcome: 'invalid', text: expect.stringContaining('input.order: is required') },
    { outcome: 'ran' },
  ]);
  expect(await session.events('approval.requested')).toEqual([]);
});

test('a call that nobody approves, or no client answers, is closed and the turn goes on', async () => {
  const hasty = await stack.tenant({ policy: { default: 'allow', rules: [], approvals: { expire_after_seconds: 1 } } });
  stack.model.script([calls('refund', { order: 'a' }), calls('look_up', { order: 'b' })], says('Gave up.'));
  const session = await hasty.start('Go.', { agent: await hasty.agent({ tools: TOOLS }) });
  expect((await session.ended()).outcome).toBe('completed');
  expect(await outcomes(session)).toEqual(['expired', 'unknown']);
  expect(lastResults()[1].text).toContain('the client sent no result within 1 s');
});

test("the manual's example runs as it is written, and ends by itself", async () => {
  stack.model.script(calls('order_status', { order: '42' }), says('It has shipped.'));
  const root = new URL('../../', import.meta.url);
  const example = exampleOf('tools.md', 'Custom tools', 'js');
  const env = { PADDOCK_URL: tenant.http.url, PADDOCK_API_KEY: tenant.http.key, MODEL: MODEL_ID };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', example], {
    cwd: root,
    env,
  });
  expect([stdout, lastResults()[0].text]).toEqual(['order_status\n', 'Order 42 has shipped.']);
});
