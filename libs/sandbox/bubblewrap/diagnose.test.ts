import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SetupError } from '#settings';
import { explainFailure } from './explain.ts';
import { diagnose, Sandboxes } from '../index.ts';
import { seccompFilter } from './seccomp.ts';

const { PATH } = process.env;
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
  fs.writeFileSync(join(scratch, 'bwrap'), `#!/bin/sh\necho "bwrap: ${message}" >&2\nexit 1\n`, { mode: 0o755 });
  process.env.PATH = `${scratch}:${PATH}`;
}
const failures = async () => (await diagnose({ dataDirectory })).filter((check) => !check.ok);

test('a working machine passes, and the probe leaves no files', async () => {
  expect(await diagnose({ dataDirectory })).toContainEqual(expect.objectContaining({ name: 'sandbox', ok: true }));
  expect(fs.readdirSync(join(dataDirectory, 'sandboxes'))).toEqual([]);
});

test('a missing program is named with its package', async () => {
  process.env.PATH = scratch;
  expect(await failures()).toContainEqual(
    expect.objectContaining({ name: 'bwrap', remedy: expect.stringContaining('apt-get install bubblewrap') }),
  );
});

test('a data directory that cannot be made is named', async () => {
  fs.writeFileSync(dataDirectory, '');
  expect(await failures()).toMatchObject([{ remedy: expect.stringContaining('PADDOCK_DATA_DIR') }]);
});

test("under AppArmor's restriction a runner refuses to start, and gives a profile for its bubblewrap", async () => {
  standIn('setting up uid map: Permission denied');
  const error = await Sandboxes.open({ dataDirectory, idleMs: 1 }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message).toContain(`"${join(scratch, 'bwrap')}" flags=(unconfined) {\n  userns,`);
});

test.each([
  ['masked paths', ['--bind', '/dev/null', '/proc/uptime'], 'systempaths=unconfined'],
  ['seccomp', ['--seccomp', '0'], 'seccomp=unconfined'],
])("under a container's %s, the probe fails and names the cause", (cause, confinement, remedy) => {
  const source = `import { diagnose } from '#sandbox';
    console.log(JSON.stringify(await diagnose({ dataDirectory: process.argv[1] })));`;
  const node = [process.execPath, '--input-type=module', '--eval', source, dataDirectory];
  const options = { input: seccompFilter(process.arch), env: { PATH }, encoding: 'utf8' };
  const { stdout } = spawnSync('bwrap', ['--dev-bind', '/', '/', ...confinement, ...node], options);
  expect(JSON.parse(stdout).filter(({ ok }) => !ok)).toMatchObject([
    { detail: expect.stringContaining(cause), remedy: expect.stringContaining(remedy) },
  ]);
});

test.each([
  ['bwrap: No permissions to create new namespace', { seccompFiltered: true, appArmorRestricts: true }, 'seccomp='],
  ['bwrap: Creating new namespace failed: Permission denied', { appArmorRestricts: true }, 'apparmor_parser'],
  ['bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted', {}, 'apparmor_parser'],
  ['bwrap: No permissions to create a new namespace', { userNamespacesOff: true }, 'sysctl'],
  ['bwrap: Unknown option --disable-userns', {}, '0.8 or later'],
  ['unshare: unshare failed: Operation not permitted', {}, 'chmod o+x /private'],
  ['EINVAL: invalid argument, chown', { lacksTenantUids: true }, 'ordinary user'],
])('%j with %j gets the remedy %j', (message, machine, remedy) => {
  expect(explainFailure(message, { bwrap: '/usr/bin/bwrap', barrier: '/private' }, machine).remedy).toContain(remedy);
});
