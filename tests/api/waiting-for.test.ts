import { bash, eventually, says, silence, TestSession } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

const waitOf = async ({ http, params }) => (await http.call('getSession', { params })).paddock.waiting_for;

test('a turn says that it waits for a worker, then for a runner, then for room, and its run warns of that', async () => {
  const { http, id } = await stack.tenant({ quotas: { pool: 'empty' } });
  stack.model.script(bash('sleep 60'), says('Done.'));
  const run = await http.call('createRun', { body: { goal: 'go' } });
  const session = new TestSession(http, run.session_id);
  const forWorker = { reason: 'worker', message: expect.stringContaining('the pool "empty" has none') };
  expect(await waitOf(session)).toEqual(forWorker);
  expect((await http.call('listSessions')).data).toMatchObject([{ paddock: { waiting_for: forWorker } }]);

  await stack.add('worker', { PADDOCK_WORKER_POOL: 'empty' });
  const none = await session.next('notice');
  expect(await waitOf(session)).toEqual({ reason: 'runner', message: none.message });
  expect(none.message).toContain('Waiting for a runner: the pool "empty" has none');

  await stack.sql(
    `INSERT INTO runners (id, pool, name, machine, boot, connection_id, connected_at, online_until, seen_at, busy, capacity)
     SELECT 'runner_full', 'empty', name, machine, boot, 'x', now(), 'infinity', now(), 1, 1 FROM runners WHERE id = $1`,
    [stack.runner.runnerId],
  );
  await session.next('notice');
  expect(await waitOf(session)).toEqual({ reason: 'runner', message: expect.stringContaining('are full') });

  await stack.operator.call('updateTenant', { params: { id }, body: { quotas: { pool: null } } });
  await session.next('tool.started');
  expect(await waitOf(session)).toBeNull();
  await session.interrupt();
  expect((await http.call('getRun', { params: run, query: { wait: true } })).warnings).toContain(none.message);
});

test("a turn says that its tenant's cap holds it, and the turn that fills the cap does not", async () => {
  const tenant = await stack.tenant({ quotas: { max_concurrent_turns: 1 } });
  stack.model.script(silence(), says('Done.'));
  const first = await tenant.start('go');
  await eventually(() => stack.model.requests.length === 1);
  const second = await tenant.start('go');
  expect(await waitOf(second)).toEqual({ reason: 'turn_limit', message: expect.stringContaining('1 at once') });
  expect(await waitOf(first)).toBeNull();
  await first.interrupt();
  await second.ended();
  expect(await waitOf(second)).toBeNull();
});
