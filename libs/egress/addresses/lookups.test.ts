import { open } from 'node:fs/promises';
import { execFileSync } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, scratchDirectory } from '#testing';
import { Egress } from '../outbound/egress.ts';

const names = (count) => Array.from({ length: count }, (_none, index) => `http://slow${index}.test/`);

test("a tenant's slow look-ups wait in a bounded queue, and delay no other tenant's", async () => {
  const begun = [];
  let fail;
  const stalled = new Promise((_resolve, reject) => (fail = reject));
  const resolve = async (host) => (begun.push(host), host.startsWith('slow') ? stalled : ['127.0.0.1']);
  const egress = new Egress({ privateHosts: [], resolve });
  const fetches = ['a', 'b', 'c'].flatMap((tenant) => names(256).map((url) => egress.fetchFor([], tenant)(url)));
  const ended = Promise.allSettled(fetches);
  await eventually(() => begun.length >= 28);
  await expect(egress.fetchFor([], 'a')('http://more.test/')).rejects.toThrow('256 other names');
  expect(await egress.check('http://quick.test/', ['quick.test'], 'quiet')).toMatchObject({ ok: true });
  expect(begun).toHaveLength(24 + 2 + 2 + 1);

  fail(new Error('timed out'));
  await ended;
  expect(await egress.check('http://more.test/', ['more.test'], 'a')).toMatchObject({ ok: true });
  await egress.close();
});

test("names are looked up on none of the server's own threads, and again after the resolver has ended", async () => {
  const pipe = join(scratchDirectory(), 'pipe');
  execFileSync('mkfifo', [pipe]);
  // Opening a pipe that has no writer keeps a thread, and Node has four.
  const readers = Array.from({ length: 4 }, () => open(pipe, 'r'));
  const egress = new Egress({ privateHosts: ['localhost'] });
  const check = () => egress.check('http://localhost/', [], 'tenant');
  try {
    expect(await check()).toMatchObject({ ok: true, addresses: expect.arrayContaining(['127.0.0.1']) });
  } finally {
    const writer = openSync(pipe, 'r+');
    for (const reader of await Promise.all(readers)) await reader.close();
    closeSync(writer);
  }
  await egress.close();
  await eventually(async () => (await check()).ok);
  await egress.close();
});
