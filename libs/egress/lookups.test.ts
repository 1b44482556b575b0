import { setImmediate as tick } from 'node:timers/promises';
import { Lookups } from './lookups.ts';

test("a tenant's slow names wait for each other, in a bounded line, and for nobody else's", async () => {
  const begun = [];
  let fail;
  const lookups = new Lookups(async (host) => {
    begun.push(host);
    if (host === 'slow') await new Promise((_resolve, reject) => (fail = reject));
    return [host];
  });
  const hosts = ['slow', 'slow', ...Array.from({ length: 255 }, (_, index) => `host${index}`)];
  const answers = Promise.allSettled(hosts.map((host) => lookups.for('greedy', host)));
  await expect(lookups.for('greedy', 'more')).rejects.toThrow('256 other names');
  expect(await lookups.for('other', 'quick')).toEqual(['quick']);
  await tick();
  expect(begun.toSorted()).toEqual(['quick', 'slow']);

  fail(new Error('timed out'));
  expect((await answers).filter(({ status }) => status === 'fulfilled')).toHaveLength(255);
  expect(await lookups.for('greedy', 'more')).toEqual(['more']);
});
