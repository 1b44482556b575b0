import { setImmediate as settled } from 'node:timers/promises';
import { isOutage } from './database.ts';
import { PoolShares } from './pool-shares.ts';

test('a tenant leaves room for the next, and a freed connection goes to whoever holds fewest', async () => {
  const shares = new PoolShares(12, 60_000);
  const running = { a: [], b: [], c: [], d: [] };
  let over = false;
  const all = Object.keys(running).flatMap((tenant) =>
    Array.from({ length: 20 }, () =>
      shares.within(tenant, () => over || new Promise((end) => running[tenant].push(end))),
    ),
  );
  const counts = () => Object.values(running).map(({ length }) => length);
  expect(counts()).toEqual([8, 3, 1, 0]);
  running.a.pop()();
  await settled();
  expect(counts()).toEqual([7, 3, 1, 1]);
  over = true;
  for (const end of Object.values(running).flat()) end();
  await Promise.all(all);
});

test('a wait that runs out is an outage, and neither it nor failed work keeps a connection', async () => {
  const shares = new PoolShares(1, 1);
  let fail;
  const first = shares.within('a', () => new Promise((_resolve, reject) => (fail = reject)));
  expect(await shares.within('a', async () => 'ran').catch(isOutage)).toBe(true);
  fail(new Error('failed'));
  await expect(first).rejects.toThrow('failed');
  expect(await shares.within('a', async () => 'ran')).toBe('ran');
});
