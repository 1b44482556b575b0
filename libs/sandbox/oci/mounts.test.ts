import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { OUTPUTS, placementProblem, PROXY_ADDRESS } from '../index.ts';
import { folderOf, owner, sh, useSandboxes } from './sandboxes.fixture.ts';

const { scratch, open } = useSandboxes();
const file = (key: string, path: string) => ({ key, path, content: () => Readable.from([Buffer.from(key)]) });

let sandboxes, dataDirectory;
beforeAll(async () => {
  // Behind a folder that only the runner's user can enter.
  const source = join(fs.mkdtempSync(`${scratch}/`), 'tools');
  fs.mkdirSync(join(source, 'bin'), { recursive: true });
  fs.writeFileSync(join(source, 'bin/greet'), '#!/bin/sh\necho hello\n', { mode: 0o755 });
  fs.writeFileSync(join(source, 'pip.conf'), 'mirror\n');
  const mounts = [
    { source, path: '/opt/tools' },
    { source, path: '/data/tools' },
    { source: join(source, 'pip.conf'), path: '/etc/pip.conf' },
  ];
  ({ sandboxes, dataDirectory } = await open({ mounts }));
  sandboxes.serveNetwork((socket, { sessionId }) => socket.end(sessionId), { caPem: () => 'OUR CA' });
});

test("the proxy's address leads to the runner, which knows the session by the connection alone", async () => {
  const ask = `cat </dev/tcp/${PROXY_ADDRESS.replace(':', '/')}`;
  const owners = [owner(), owner()];
  const answers = await Promise.all(owners.map(async (who) => (await sh(sandboxes.get(who), ask)).text));
  expect(answers).toEqual(owners.map(({ sessionId }) => sessionId));
  const sandbox = sandboxes.get(owners[0]);
  expect((await sh(sandbox, ask, { offline: true })).text).toContain('Connection refused');
  const trust =
    'head -qn1 "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS" /etc/ssl/certs/ca-certificates.crt; grep -qc BEGIN "$SSL_CERT_FILE" && git config user.name';
  expect((await sh(sandbox, trust)).text).toBe(`${'OUR CA\n'.repeat(3)}Paddock agent\n`);
});

test("the operator's mounts are there, read-only", async () => {
  const { text } = await sh(sandboxes.get(owner()), 'greet; cat /etc/pip.conf; touch /opt/tools/x');
  expect(text).toMatch(/^hello\nmirror\n.*Read-only file system$/);
});

test("a root file system takes the place of the machine's programs", async () => {
  const rootfs = fs.mkdtempSync(`${scratch}/`);
  for (const folder of ['opt', 'usr/bin']) fs.mkdirSync(join(rootfs, folder), { recursive: true });
  fs.writeFileSync(join(rootfs, 'opt/mark'), 'theirs');
  const sandbox = (await open({ rootfs })).sandboxes.get(owner());
  expect((await sh(sandbox, 'echo /usr/bin/* $(cat /opt/mark); git init -q /tmp/x && rg -c . /opt')).text).toBe(
    '/usr/bin/* theirs\n/opt/mark:1\n',
  );
});

test.each([
  [{ source: '/no/such', path: '/opt/a' }, 'does not exist'],
  [{ source: scratch, path: '/opt/a' }, "tenants' data"],
  [{ source: '/usr/share', path: '/workspace/a' }, "the sandbox's own /workspace"],
])('a runner refuses to start with the mount %j', async (mount, cause) => {
  await expect(open({ mounts: [mount] })).rejects.toThrow(cause);
});

test('a stream is the input of a command for as long as it is open', async () => {
  const stdin = new PassThrough();
  const heard = [];
  const onOutput = (chunk) => (heard.push(String(chunk)) === 1 ? stdin.write('two') : stdin.destroy());
  stdin.write('one');
  const outcome = await sandboxes
    .get(owner())
    .run({ argv: ['cat'], stdin, readOnly: false, timeoutMs: Infinity, onOutput });
  expect([heard, outcome]).toEqual([['one', 'two'], { kind: 'exited', code: 0 }]);
});

test('a child shares the workspace and nothing else, and its purge leaves the workspace', async () => {
  const parent = owner(7);
  const child = { ...parent, sessionId: randomUUID(), workspaceOf: parent.sessionId };
  await sandboxes.get(parent).place('files', [file('in', '/workspace/in'), file('out', '/mnt/out')]);
  await sh(sandboxes.get(parent), `touch ~/p /tmp/p ${OUTPUTS}/p`);
  const look = `touch /workspace/c; cat /workspace/in; find ~ /tmp /mnt -type f`;
  expect((await sh(sandboxes.get(child), look)).text).toBe('in');
  expect([await sandboxes.get(parent).hasOutputs(), await sandboxes.get(child).hasOutputs()]).toEqual([true, false]);
  await sandboxes.purge(child);
  expect((await sh(sandboxes.get(parent), 'ls /workspace')).text).toBe('c\nin\n');
  await sandboxes.purge(parent);
  expect(fs.existsSync(join(dataDirectory, 'sandboxes/t7'))).toBe(false);
});

describe('placements', () => {
  test('are read-only, fetched once, seen by the next runner, and gone when no longer wanted', async () => {
    const who = owner();
    const sandbox = sandboxes.get(who);
    const script = { path: 'bin/run', executable: true, content: Buffer.from('#!/bin/sh\nprintf C') };
    await sandbox.place('skills', [{ key: 'skill', path: '/mnt/skills/one', files: () => [script] }]);
    const files = [file('A', '/mnt/session/uploads/a b'), file('B', '/workspace/deep/b')];
    await sandbox.place('files', files);
    const read = 'cat /mnt/session/uploads/* /workspace/deep/b; /mnt/skills/one/bin/run';
    expect((await sh(sandbox, read, { readOnly: true })).text).toBe('ABC');
    await sh(sandbox, 'cd /workspace/deep; chmod +w b; echo x >b; rm -f b; touch /mnt/skills/one/x');

    const next = (await open({ dataDirectory })).sandboxes.get(who);
    const unfetchable = files.map((placed) => ({ ...placed, content: () => Readable.from([Buffer.from('again')]) }));
    await next.place('files', unfetchable.toReversed());
    expect((await sh(next, read)).text).toBe('ABC');
    await next.place('files', []);
    expect((await sh(sandbox, 'find /mnt /workspace -type f')).text).toBe('/mnt/skills/one/bin/run\n');
    expect(fs.readdirSync(join(folderOf(dataDirectory, who), 'placed/files'))).toEqual([]);
  });

  test('reach an idle sandbox when commands come within microtasks of each other', async () => {
    const sandbox = sandboxes.get({ ...owner(), quota: {} });
    await sh(sandbox, 'true');
    await sandbox.place('files', [file('new', '/workspace/new.txt')]);
    const reads = [];
    while (reads.length < 8) {
      reads.push(sh(sandbox, 'cat /workspace/new.txt'));
      await Promise.resolve();
    }
    expect((await Promise.all(reads)).map(({ text }) => text)).toEqual(Array(8).fill('new'));
  });

  test('reach a sandbox that is busy, and its other containers too', async () => {
    const sandbox = sandboxes.get(owner());
    await sandbox.place('files', [file('old', '/workspace/a')]);
    const stdin = new PassThrough();
    const running = sh(sandbox, 'touch /tmp/up; cat', { stdin });
    await sh(sandbox, 'until [ -e /tmp/up ]; do sleep 0.02; done');
    const files = [file('A', '/workspace/a'), file('B', '/mnt/session/uploads/b'), file('C', '/in/c')];
    expect(await sandbox.place('files', files)).toEqual([
      { path: '/in/c', reason: expect.stringContaining('only once') },
    ]);
    const read = 'cat /workspace/a /mnt/session/uploads/b';
    for (const readOnly of [false, true, false]) expect((await sh(sandbox, read, { readOnly })).text).toBe('AB');
    stdin.end();
    await running;
    expect((await sh(sandbox, `${read} /in/c; find /workspace /mnt -type l`)).text).toBe('ABC');
  });

  test('follow no link of the session, and a spoilt mount point does not stop its commands', async () => {
    const sandbox = sandboxes.get(owner());
    await sh(
      sandbox,
      `cd /workspace; ln -s ../tmp link; ln -s ${scratch}/made host; touch file; mkdir folder; mkfifo fifo`,
    );
    await sandbox.place(
      'files',
      ['link/x', 'host', 'file/x', 'folder', 'fifo', 'fine'].map((name) => file(name, `/workspace/${name}`)),
    );
    expect((await sh(sandbox, 'ls /tmp; cat /workspace/fine')).text).toBe('fine');
    expect(fs.existsSync(join(scratch, 'made'))).toBe(false);
  });

  test('stay as they were if a fetch fails, and those that collide are refused', async () => {
    const sandbox = sandboxes.get(owner());
    const unplaced = await sandbox.place('files', [file('A', '/in/a'), file('B', '/in/a/b'), file('C', '/data')]);
    expect(unplaced.map(({ path }) => path)).toEqual(['/in/a/b', '/data']);
    const escaping = { key: 'D', path: '/in/a', files: () => [{ path: '../x', content: Buffer.from('') }] };
    await expect(sandbox.place('files', [escaping])).rejects.toThrow('no path within');
    expect((await sh(sandbox, 'cat /in/a')).text).toBe('A');
  });

  test.each([
    'a',
    '/',
    '/a/',
    '/a/../b',
    '/a\n',
    '/workspace',
    '/mnt',
    '/usr/x',
    `${OUTPUTS}/x`,
    `/${'é'.repeat(128)}`,
  ])('cannot be at %j', (path) => expect(placementProblem(path)).toEqual(expect.any(String)));
});
