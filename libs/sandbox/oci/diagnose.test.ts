import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SetupError } from '#settings';
import { sandboxCache } from '#testing';
import { explainFailure } from './explain.ts';
import { diagnose, Sandboxes } from '../index.ts';

const { PATH } = process.env;
const cacheDirectory = sandboxCache();
let scratch, dataDirectory;
beforeEach(() => {
  scratch = fs.mkdtempSync(join(tmpdir(), 'paddock-diagnose-'));
  fs.chmodSync(scratch, 0o755);
  dataDirectory = join(scratch, 'data');
});
afterEach(() => {
  process.env.PATH = PATH;
  fs.rmSync(scratch, { recursive: true });
});

function standIn(message) {
  fs.writeFileSync(join(scratch, 'runc'), `#!/bin/sh\necho "${message}" >&2\nexit 1\n`, { mode: 0o755 });
  process.env.PATH = `${scratch}:${PATH}`;
}
const failures = async () => (await diagnose({ dataDirectory, cacheDirectory })).filter((check) => !check.ok);

test('a working machine passes, and the probe leaves no files', async () => {
  expect(await diagnose({ dataDirectory, cacheDirectory })).toContainEqual(
    expect.objectContaining({ name: 'sandbox', ok: true }),
  );
  expect(fs.readdirSync(join(dataDirectory, 'sandboxes'))).toEqual([]);
});

test('a missing program is named with its package', async () => {
  process.env.PATH = scratch;
  expect(await diagnose({ dataDirectory, runtime: 'gvisor' })).toContainEqual(
    expect.objectContaining({ name: 'runsc', remedy: expect.stringContaining('apt-get install runsc') }),
  );
});

test('a data directory that cannot be made is named', async () => {
  fs.writeFileSync(dataDirectory, '');
  expect(await failures()).toMatchObject([{ remedy: expect.stringContaining('PADDOCK_DATA_DIR') }]);
});

test('a runner whose runtime fails refuses to start, and passes on its words', async () => {
  standIn('It is out of order.');
  const error = await Sandboxes.open({ dataDirectory, cacheDirectory, idleMs: 1 }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message).toContain('A sandbox did not start. (It is out of order.)');
});

test("under a container's masked paths, the probe fails and says what the container needs", () => {
  const source = `import { diagnose } from '#sandbox';
    console.log(JSON.stringify(await diagnose(${JSON.stringify({ dataDirectory, cacheDirectory })})));`;
  const node = [process.execPath, '--input-type=module', '--eval', source];
  const confined = ['--dev-bind', '/', '/', '--bind', '/dev/null', '/proc/uptime', ...node];
  const { stdout } = spawnSync('bwrap', confined, { env: { PATH }, encoding: 'utf8' });
  expect(JSON.parse(stdout).filter(({ ok }) => !ok)).toMatchObject([
    { remedy: expect.stringContaining('--privileged') },
  ]);
});

const REFUSED = 'nsexec: failed to unshare user namespace: Operation not permitted';

test.each([
  [REFUSED, { seccompFiltered: true, appArmorRestricts: true }, '--privileged'],
  [REFUSED, { appArmorRestricts: true }, '"/usr/sbin/runc" flags=(unconfined) {\n  userns,'],
  [REFUSED, { userNamespacesOff: true }, 'sysctl'],
  [REFUSED, { runtime: 'gvisor' }, 'as root'],
  ['invalid value "none" for flag -overlay2', { runtime: 'gvisor', isRoot: true }, 'July 2024'],
  ['mount: wrong fs type, bad option, bad superblock on overlay', {}, 'local file system'],
  ['EINVAL: invalid argument, chown', { lacksTenantUids: true }, 'ordinary user'],
])('%j with %j gets the remedy %j', (message, machine, remedy) => {
  expect(explainFailure(message, { program: '/usr/sbin/runc', ...machine }).remedy).toContain(remedy);
});
