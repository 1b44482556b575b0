import { eventually, hold, says } from '#testing';
import { HeldCommand } from '../fixtures/faults.fixture.ts';
import { after, background, signal } from '../jobs/jobs.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack({ settings: { PADDOCK_LEASE_SECONDS: '3' } });

test('a call whose runner is killed and started again has an unknown outcome, and is not repeated', async () => {
  const held = await HeldCommand.start(stack, await stack.tenant());
  await held.session.next('tool.waiting');
  await stack.runner.killAndReplace();
  await held.session.ended();
  expect(await held.session.results()).toMatchObject([{ outcome: 'unknown' }]);
  expect([held.runs, held.running]).toEqual([1, false]);
});

test('a runner that falls silent is given up, and stops its abandoned command when it comes back', async () => {
  const held = await HeldCommand.start(stack, await stack.tenant());
  stack.runner.signal('SIGSTOP');
  // With no other runner to restore its files on, the turn cannot end yet.
  await held.session.next('notice', ({ code }) => code === 'waiting_for_runner');
  expect(await held.session.results()).toMatchObject([{ outcome: 'unknown' }]);
  expect(held.running).toBe(true);

  stack.runner.signal('SIGCONT');
  await eventually(() => !held.running);
  expect(await held.session.ended()).toMatchObject({ outcome: 'completed', checkpoint_id: expect.any(String) });
  expect(held.runs).toBe(1);
});

test("a turn that a job's end has woken waits for its runner, and collects what the job wrote", async () => {
  const tenant = await stack.tenant();
  const woken = hold();
  const job = background(`${after('go')}; echo done >/mnt/session/outputs/report.txt`);
  stack.model.script(job, says('Started.'), [woken, says('It has ended.')]);
  const session = await tenant.start('Go.');
  await session.ended();
  signal(stack, tenant, session, 'go');
  await woken.reached;
  await stack.runner.kill();
  await eventually(async () => (await stack.sql('SELECT FROM runners WHERE connection_id IS NOT NULL')).length === 0);
  woken.release();
  expect((await session.next('notice')).code).toBe('waiting_for_runner');
  await stack.runner.start();
  expect((await session.ended()).outcome).toBe('completed');
  const { data } = await tenant.http.call('listFiles', { query: { scope_id: session.id } });
  expect(data).toMatchObject([{ filename: 'report.txt' }]);
});
