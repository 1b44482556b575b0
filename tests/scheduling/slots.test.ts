import { eventually } from '#testing';
import { HeldCommand } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

test("a long command holds no lease and no slot of a worker, nor its tenant's one turn", async () => {
  const tenant = await stack.tenant({ quotas: { max_concurrent_turns: 1 } });
  const command = await HeldCommand.start(stack, tenant);
  const { session } = command;
  expect((await (await tenant.start('Meanwhile.')).ended()).outcome).toBe('completed');
  const metrics = async () => (await fetch(`${stack.worker.url}/metrics`)).text();
  await eventually(async () => (await metrics()).includes('paddock_slots_busy 0\n'));
  const claiming = 'SELECT FROM sessions WHERE id = $1 AND (lease_owner IS NOT NULL OR due_at <= now())';
  expect(await stack.sql(claiming, [session.id])).toEqual([]);
  expect(command.running).toBe(true);

  command.finish();
  expect((await session.ended()).outcome).toBe('completed');
  expect(await session.results()).toMatchObject([{ outcome: 'ran', isError: false }]);
});
