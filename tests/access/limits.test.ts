import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bash, calls, eventually, says } from '#testing';
import { folderOf, HeldCommand } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

test("overuse of memory, processes and disk ends that command with the reason, while another tenant's turn completes", async () => {
  const neighbour = await HeldCommand.start(stack, await stack.tenant());
  const greedy = await stack.tenant({ quotas: { sandbox: { memory_mb: 64, processes: 32, disk_mb: 8 } } });
  // Each is small even if its limit fails.
  const memory = `perl -e '$x = "x"; $x x= 150e6; sleep 20'`;
  const processes = 'for _ in {1..80}; do sleep 20 & done; wait';
  const disk = 'for name in {1..10}; do head -c 2M /dev/zero >$name; done; sleep 20';
  stack.model.script([
    bash(memory),
    bash(processes),
    bash(disk),
    calls('write', { file_path: 'more', content: 'x' }),
    bash('touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.05; done; rm /workspace/*'),
    bash('echo fine >more; cat more'),
  ]);
  const session = await greedy.start('Go.');
  const folder = folderOf(stack, greedy, session);
  await eventually(() => existsSync(join(folder, 'tmp/waiting')));
  neighbour.finish();
  expect(await neighbour.session.ended()).toMatchObject({ outcome: 'completed' });
  expect(await neighbour.session.results()).toMatchObject([
    { text: expect.stringMatching(/^finished/), isError: false },
  ]);

  writeFileSync(join(folder, 'tmp/go'), '');
  await session.ended();
  const failed = (reason: string) => ({ text: expect.stringContaining(reason), isError: true });
  expect(await session.results()).toMatchObject([
    failed('memory limit of 64 MB'),
    failed('limit of 32 processes'),
    failed('disk limit of 8 MB'),
    failed('disk limit of 8 MB'),
    { isError: false },
    { text: 'fine\n', isError: false },
  ]);

  await stack.operator.call('deleteTenant', { params: { id: greedy.id } });
  await eventually(() => !existsSync(dirname(folder)));
});

test('at workspaces_mb, which counts archived sessions, a writer is stopped, and deleting makes room', async () => {
  const tenant = await stack.tenant({ quotas: { workspaces_mb: 100 } });
  stack.model.script(bash('head -c 98M /dev/zero >old'), says('Done.'));
  const archived = await tenant.start('Go.');
  await archived.ended();
  await archived.http.call('archiveSession', { params: archived.params });

  const writer = 'for _ in {1..90}; do head -c 1M /dev/zero >>new; sleep 0.2; done';
  stack.model.script(
    [bash(writer), bash('head -c 1 new | wc -c; echo x >more'), bash('rm new'), bash('echo x >more')],
    says('Done.'),
  );
  const session = await tenant.start('Go.');
  await session.ended();
  expect(await session.results()).toMatchObject([
    { text: expect.stringContaining('disk limit of 100 MB (the quota workspaces_mb)'), isError: true },
    { text: expect.stringMatching(/^1\n.*File too large.*workspaces_mb/s), isError: true },
    { text: '(no output)', isError: false },
    { text: '(no output)', isError: false },
  ]);
});

test('the sandbox quota is checked, changed limit by limit, and removed by null', async () => {
  const { id } = await stack.tenant({ provider: null, quotas: { sandbox: { memory_mb: 64 } } });
  const update = (sandbox) => ({ params: { id }, body: { quotas: { sandbox } } });
  for (const wrong of [{ memory_mb: 1 }, { cpus: 0 }, { gpus: 1 }]) {
    const message = expect.stringContaining(Object.keys(wrong).join());
    expect(await stack.operator.refusal('updateTenant', update(wrong))).toMatchObject({ status: 400, message });
  }
  expect((await stack.operator.call('updateTenant', update({ cpus: 0.5 }))).quotas).toEqual({
    sandbox: { memory_mb: 64, cpus: 0.5 },
  });
  expect((await stack.operator.call('updateTenant', update({ memory_mb: null }))).quotas).toEqual({
    sandbox: { cpus: 0.5 },
  });
  expect((await stack.operator.call('updateTenant', update(null))).quotas).toEqual({});
});

test("retention deletes the old sessions of the worker's pool with their files, but none that waits or is recent", async () => {
  const [tenant, elsewhere] = [await stack.tenant(), await stack.tenant()];
  stack.model.script(bash('touch a'), says('Done.'), bash('true'));
  const old = await tenant.start('Go.');
  await old.ended();
  const waiting = await tenant.startAsking('Go.');
  await waiting.approval();
  const [recent, foreign] = [await tenant.session(), await elsewhere.session()];
  const age = `UPDATE sessions SET updated_at = now() - $2 * interval '1 day' WHERE id = ANY($1)`;
  await stack.sql(age, [[old.id, waiting.id, foreign.id], 31]);
  await stack.sql(age, [[recent.id], 29]);
  await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: 'brief' } } });
  expect(existsSync(folderOf(stack, tenant, old))).toBe(true);

  const worker = await stack.add('worker', { PADDOCK_WORKER_POOL: 'brief', PADDOCK_RETENTION_DAYS: '30' });
  await eventually(() => !existsSync(folderOf(stack, tenant, old)));
  await worker.stop();
  await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: null } } });
  const left = await stack.sql('SELECT id FROM sessions WHERE tenant_id = ANY($1)', [[tenant.id, elsewhere.id]]);
  expect(left.map(({ id }) => id).toSorted()).toEqual([waiting.id, recent.id, foreign.id].toSorted());
  const { data } = await tenant.http.call('listAudit', { query: { action: 'session.deleted' } });
  expect(data).toMatchObject([{ session_id: old.id, actor: { type: 'system' }, details: { retention_days: 30 } }]);
});
