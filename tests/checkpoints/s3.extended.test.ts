import { rmSync } from 'node:fs';
import { bash, eventually, says, Stack, startS3 } from '#testing';
import { describing, run } from './stored.fixture.ts';
import { makeReadable } from '../fixtures/faults.fixture.ts';

let s3, stack;
beforeAll(async () => {
  s3 = await startS3();
  stack = await Stack.start({ settings: { ...s3.settings, PADDOCK_LEASE_SECONDS: '3' } });
  await stack.runner.stop();
}, 200_000);
afterAll(() => Promise.all([stack?.close(), s3?.stop()]));

const UPLOADS = "SELECT FROM storage_deletions WHERE prefix LIKE 'checkpoints/%'";

test('a runner dies with its disk in the middle of a checkpoint, and each session goes on with every turn that had ended', async () => {
  const doomed = await stack.add('runner');
  const tenant = await stack.tenant();
  const [idle, busy] = [await tenant.session(), await tenant.session()];
  const look = `${describing('/workspace ~')} | cksum; cat xab`;
  const ended = [];
  for (const session of [idle, busy]) {
    await run(
      stack,
      session,
      'git init -q; head -c 9000000 /dev/urandom | split -b 30000; git add .; git commit -qm One',
    );
    ended.push(await run(stack, session, `echo ${session.id} | tee ~/note > xab; rm xac; ${look}`));
  }
  await stack.add('runner');

  stack.model.script(bash('head -c 300M /dev/urandom > unfinished'), says('Done.'), bash(look), says('Done.'));
  await busy.send('Go on.');
  await eventually(async () => (await stack.sql(UPLOADS)).length > 0);
  await doomed.kill();
  rmSync(makeReadable(doomed.environment.PADDOCK_DATA_DIR), { recursive: true, maxRetries: 10 });

  expect(await busy.ended()).toMatchObject({ outcome: 'completed' });
  expect((await busy.results()).at(-1).text).toBe(ended[1]);
  expect(await busy.events('workspace.restored')).toMatchObject([{ message: expect.stringContaining('> unfinished') }]);
  expect(await run(stack, idle, look)).toBe(ended[0]);
  expect(await idle.events('workspace.restored')).toMatchObject([{ message: null }]);
  await eventually(async () => (await stack.sql(UPLOADS)).length === 0);
  const [{ bytes }] = await stack.sql('SELECT bytes::int FROM checkpoint_totals');
  expect(bytes).toBeLessThan(40_000_000);
}, 200_000);
