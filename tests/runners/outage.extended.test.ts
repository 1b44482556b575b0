import { setTimeout as sleep } from 'node:timers/promises';
import { createDatabaseOn, eventually, Stack, startPostgres } from '#testing';
import { expectSurvival } from './survival.fixture.ts';

test('a command, a job and a monitor outlive 60 s without Postgres', async () => {
  const postgres = await startPostgres({ fsync: false });
  const stack = await Stack.start({ database: await createDatabaseOn(postgres.url, { owner: 'plain' }) });
  try {
    await expectSurvival(stack, {
      begin: () => postgres.stop(),
      async end() {
        await sleep(60_000);
        await postgres.start();
        await eventually(async () => (await stack.operator.fetch('readiness')).ok);
      },
    });
    expect(stack.servers.flatMap(({ errors }) => errors)).toEqual([]);
  } finally {
    await stack.close();
    await postgres.stop();
  }
}, 180_000);
