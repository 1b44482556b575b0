import { setImmediate as settled } from 'node:timers/promises';
import { FairShare } from './fair-share.ts';

test.each([
  [1, [1]],
  [2, [1, 1]],
  [3, [2, 1]],
  [12, [9, 1, 1, 1]],
  [16, [12, 1, 1, 1, 1]],
  [64, [48, 4, 3, 2, 2, 1, 1, 1, 1, 1]],
])('of %i slots, tenants that each want all get %j, as they were told', (size, expected) => {
  const shares = new FairShare(size);
  for (const [index, count] of [...expected, 0].entries()) {
    const tenant = `tenant ${index}`;
    expect(shares.roomFor(tenant)).toBe(count);
    while (shares.take(tenant));
    expect(shares.heldBy(tenant)).toBe(count);
  }
});

test('freed slots go to whoever holds fewest, until two busy tenants hold equally many', async () => {
  const shares = new FairShare(16);
  const running = { first: [], second: [] };
  for (const [tenant, ends] of Object.entries(running))
    for (let count = 0; count < 50; count++) void shares.within(tenant, () => new Promise((end) => ends.push(end)));
  expect([running.first.length, running.second.length]).toEqual([12, 1]);
  for (let count = 0; count < 12; count++) {
    running.first.shift()();
    await settled();
  }
  expect([running.first.length, running.second.length]).toEqual([6, 6]);
  expect(shares.atLimit().toSorted()).toEqual(['first', 'second']);
  expect(await shares.within('third', async () => 'ran')).toBe('ran');
});

test('no slot is kept by failed work or by a wait that ended, and none is freed twice', async () => {
  const shares = new FairShare(1, { ms: 1, error: () => new Error('busy') });
  const release = shares.take('a');
  await expect(shares.within('a', async () => 'ran')).rejects.toThrow('busy');
  const leaving = new AbortController();
  const waiting = shares.within('b', async () => 'ran', leaving.signal);
  leaving.abort(new Error('left'));
  await expect(waiting).rejects.toThrow('left');
  release();
  release();
  await expect(shares.within('a', () => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
  expect(shares.free).toBe(1);
});
