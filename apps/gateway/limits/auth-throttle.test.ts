import { setImmediate as settled } from 'node:timers/promises';
import { ApiError } from '#protocol';
import { AuthThrottle } from './auth-throttle.ts';

const times = (count, make) => Array.from({ length: count }, (_none, index) => make(index));

function gateway() {
  const throttle = new AuthThrottle();
  const looking = new Set();
  let stall;
  const call = (address, key) => {
    const admit = async () => {
      looking.add(key);
      if (!key?.startsWith('quiet')) await stall;
      looking.delete(key);
      if (!key || key.startsWith('wrong')) throw new ApiError('unauthenticated', 'Unknown.');
      return key.split(' ')[0];
    };
    return throttle
      .run(address, key, admit, (tenant) => tenant)
      .then(
        () => 200,
        ({ status }) => status,
      );
  };
  const stallLookups = () => {
    let resume;
    stall = new Promise((resolve) => (resume = resolve));
    return resume;
  };
  return { call, looking, stallLookups };
}

test('an address over its limit gets one look-up at a time, and only its invalid credentials are refused', async () => {
  const { call, looking, stallLookups } = gateway();
  await call('proxy', 'quiet known');
  expect(new Set(await Promise.all(times(1200, (index) => call('proxy', `wrong ${index}`))))).toEqual(new Set([401]));
  expect([await call('proxy', undefined), await call('elsewhere', 'wrong')]).toEqual([429, 401]);

  const resume = stallLookups();
  const flood = Promise.all(times(50, (index) => call('proxy', `wrong ${index}`)));
  const firstTime = call('proxy', 'quiet new');
  expect([await call('proxy', 'quiet known'), await call('elsewhere', 'quiet other')]).toEqual([200, 200]);
  expect(looking.size).toBe(1);
  resume();
  expect([new Set(await flood), await firstTime]).toEqual([new Set([429]), 200]);
});

test("a tenant's flood of valid requests, with however many keys, leaves look-ups for others", async () => {
  const { call, looking, stallLookups } = gateway();
  const flood = () => Promise.all(times(50, (index) => call('proxy', `flood ${index}`)));
  await flood();
  const resume = stallLookups();
  const flooding = flood();
  await settled();
  expect([looking.size, await call('proxy', 'quiet')]).toEqual([6, 200]);
  resume();
  await flooding;
});
