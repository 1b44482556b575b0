import { eventually } from '#testing';
import { PeriodicTasks } from './periodic-tasks.ts';

test("a session that is locked, or whose visit fails, holds up no other tenant's and is not visited twice at once", async () => {
  const routines = new PeriodicTasks({ warn: () => undefined });
  const visits = { locked: 0, failing: 0, quiet: 0 };
  let unlock;
  const lock = new Promise((resolve) => (unlock = resolve));
  const find = async () => Object.keys(visits).map((tenantId) => ({ tenantId }));
  routines.everySession(1, 'Visiting', find, async ({ tenantId }) => {
    visits[tenantId]++;
    if (tenantId === 'locked') await lock;
    if (tenantId === 'failing') throw new Error('failed');
  });
  await eventually(() => visits.quiet >= 3 && visits.failing >= 3);
  expect(visits.locked).toBe(1);
  unlock();
  await routines.onModuleDestroy();
});
