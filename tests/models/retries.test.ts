import {
  bash,
  closesEarly,
  cutBeforeSignature,
  cutInCall,
  endsWith,
  httpError,
  refuses,
  says,
  silence,
  streamError,
  thinks,
} from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack({
  settings: { PADDOCK_MODEL_ATTEMPTS: '3', PADDOCK_MODEL_IDLE_SECONDS: '2', PADDOCK_WORKER_CONCURRENCY: '1' },
});

test('a short wait is honoured, visibly, while the only worker serves another session', async () => {
  stack.model.script(httpError(429, { headers: { 'retry-after': '2' } }));
  stack.model.respond(() => says('Hello.'));
  const tenant = await stack.tenant();
  const limited = await tenant.start('first');
  expect(await limited.next('session.error')).toMatchObject({
    error: { type: 'model_rate_limited_error', retry_status: { type: 'retrying' } },
  });
  await limited.next('session.status_rescheduled');
  const [{ lease_owner }] = await stack.sql('SELECT lease_owner FROM sessions WHERE id = $1', [limited.id]);
  expect(lease_owner).toBeNull();
  await (await tenant.start('second')).ended();

  expect(await limited.ended()).toMatchObject({ outcome: 'completed', steps: 1 });
  const [first, retried] = stack.model.requests.filter(({ messages }) => messages[0].text === 'first');
  expect(retried.arrivedAt - first.arrivedAt).toBeGreaterThanOrEqual(1990);
});

test('a wait of a day fails the turn and names the wait; one of minutes is parked and can be interrupted', async () => {
  stack.model.script(
    httpError(429, { headers: { 'retry-after': '86400' } }),
    httpError(429, { headers: { 'retry-after': '600' } }),
  );
  const session = await (await stack.tenant()).start('go');
  expect(await session.ended()).toMatchObject({ outcome: 'failed', message: expect.stringContaining('86400 s') });
  await session.send('again');
  await session.next('session.status_rescheduled');
  expect(await session.http.call('getSession', { params: session.params })).toMatchObject({ status: 'rescheduling' });
  await session.interrupt();
  expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
});

test('an overloaded provider is tried a bounded number of times, and the session goes on afterwards', async () => {
  stack.model.script(httpError(529), httpError(529), httpError(529), says('Back.'));
  const session = await (await stack.tenant()).start('go');
  expect(await session.ended()).toMatchObject({ outcome: 'failed', message: expect.stringContaining('3 attempts') });
  const errors = await session.events('session.error');
  expect(errors.map(({ error }) => `${error.type} ${error.retry_status.type}`)).toEqual([
    'model_overloaded_error retrying',
    'model_overloaded_error retrying',
    'model_overloaded_error exhausted',
  ]);
  await session.send('again');
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
});

test.each([
  ['an error event', streamError()],
  ['silence', silence()],
  ['a close with no final event', closesEarly()],
  ['a cut in the middle of a call', cutInCall('bash', { command: 'touch half-a-command' })],
  ['a cut before a signature', cutBeforeSignature('Hmm.')],
])('text followed by %s is discarded, and the request is made again', async (_name, fault) => {
  stack.model.script([says('Wrong half'), fault], says('Whole.'));
  const session = await (await stack.tenant()).start('go');
  expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  expect((await session.events('span.model_request_end')).map(({ paddock }) => paddock.discarded)).toEqual([
    true,
    false,
  ]);
  expect((await session.events()).filter(({ type }) => type.startsWith('agent.'))).toMatchObject([
    { content: [{ text: 'Whole.' }] },
  ]);
  expect(stack.model.requests[1].messages).toHaveLength(1);
});

test('a reply that Gemini ends abnormally is asked for again, and then fails the turn with its reason', async () => {
  stack.model.script(
    ...['OTHER', 'MALFORMED_RESPONSE', 'UNEXPECTED_TOOL_CALL'].map((reason) => [says('So'), endsWith(reason)]),
  );
  const session = await (await stack.tenant({ provider: 'google' })).start('go');
  expect(await session.ended()).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('UNEXPECTED_TOOL_CALL'),
  });
  expect(await session.events('agent.message')).toEqual([]);
});

test("a refusal's category reaches the client", async () => {
  stack.model.script(refuses('', { category: 'cyber', explanation: 'Not that.' }));
  const session = await (await stack.tenant()).start('go');
  expect(await session.ended()).toMatchObject({
    outcome: 'refused',
    message: 'The model refused to answer (cyber). Not that.',
  });
  expect(await session.next('session.status_idle')).toMatchObject({
    stop_reason: { type: 'refusal' },
    stop_details: { type: 'refusal', category: 'cyber', explanation: 'Not that.' },
  });
});

test('a spend cap is not waited out: the turn goes on with the fallback model, and the next starts afresh', async () => {
  const details = { error_code: 'enforced_spend_limit_reached' };
  const capped = httpError(429, {
    body: JSON.stringify({ error: { type: 'rate_limit_error', message: 'Over.', details } }),
  });
  stack.model.script([thinks('Hmm.'), bash('true')], capped, bash('true'), says('Done.'), says('Back.'));
  const tenant = await stack.tenant();
  await tenant.http.call('createProvider', { body: stack.model.provider('deepseek') });
  const session = await tenant.start('go', {
    agent: await tenant.agent({ paddock: { fallback_models: ['deepseek/scripted-1'] } }),
  });
  expect(await session.ended()).toMatchObject({ outcome: 'completed', steps: 3 });
  expect(await session.events('turn.model_changed')).toMatchObject([
    { from: 'anthropic/scripted-1', to: 'deepseek/scripted-1', reason: expect.stringContaining('lack of credit') },
  ]);
  await session.send('again');
  await session.ended();
  expect(stack.model.requests.map(({ format }) => format)).toEqual([
    'anthropic',
    'anthropic',
    'deepseek',
    'deepseek',
    'anthropic',
  ]);
  const { data } = await tenant.http.call('listAgents');
  const body = { paddock: { fallback_models: ['deepseek/none'] } };
  expect((await tenant.http.refusal('updateAgent', { params: { id: data[0].id }, body })).message).toContain(
    'fallback_models[0]',
  );
});

test('a wrong key is not retried, and appears in no event or log line', async () => {
  const { http, ...tenant } = await stack.tenant({ provider: null });
  await http.call('createProvider', {
    body: { ...stack.model.provider('openai'), api_key: 'sk-wrong-key-0123456789' },
  });
  const run = await http.call('createRun', { body: { goal: 'go', wait: true } });
  expect(run.status).toBe('failed');
  expect(stack.model.rejections.splice(0)).toHaveLength(1);
  const stored = await stack.sql('SELECT body::text, private::text FROM events WHERE tenant_id = $1', [tenant.id]);
  expect(JSON.stringify([run, stored, stack.worker.output, stack.gateway.output])).not.toContain('sk-wrong-key');
});
