import fs from 'node:fs';
import { Cgroups } from './cgroups.ts';
import { delegate, locate } from './hierarchies.ts';
import { bashScript } from '../index.ts';
import { owner, sh, useSandboxes } from './sandboxes.fixture.ts';
import { seccompFilter } from './seccomp.ts';

// Every overuse here is small even if its limit fails.
const { scratch, open } = useSandboxes();
let sandboxes, dataDirectory;
beforeAll(async () => ({ sandboxes, dataDirectory } = await open()));

function inBackground(sandbox, script: string) {
  const stop = new AbortController();
  return new Promise((resolve) => {
    const onOutput = () => resolve({ outcome, stop });
    const outcome = sandbox.run({
      argv: bashScript(script),
      readOnly: false,
      timeoutMs: 40_000,
      signal: stop.signal,
      onOutput,
    });
  });
}

test('too many processes end the command that has them, and not the server beside it', async () => {
  const who = owner();
  const sandbox = sandboxes.get({ ...who, quota: { processes: 24 } });
  const server = await inBackground(sandbox, 'echo up; sleep 40');
  const many = 'for _ in {1..70}; do sleep 30 & done';
  expect((await sh(sandbox, `${many}; wait`)).outcome).toEqual({
    kind: 'stopped',
    cause: 'limit',
    reached: 'The sandbox reached its limit of 24 processes and threads',
  });
  expect((await sh(sandboxes.get({ ...who, quota: {} }), many)).outcome).toEqual({ kind: 'exited', code: 0 });
  server.stop.abort();
  expect((await server.outcome).cause).toBe('aborted');
});

test('a full disk ends the writer and lets files be deleted, and no file hides from it', async () => {
  const who = { ...owner(), quota: { disk_mb: 8 } };
  const sandbox = sandboxes.get(who);
  const hide = `mkdir ~/locked; head -c 3M /dev/zero >~/locked/a; chmod 0 ~/locked
    exec 5>/tmp/b; rm /tmp/b; head -c 3M /dev/zero >&5; head -c 3M /dev/zero >/workspace/c; sleep 25`;
  const reached = expect.stringContaining('disk limit of 8 MB');
  expect((await sh(sandbox, hide)).outcome).toEqual({ kind: 'stopped', cause: 'limit', reached });

  expect((await sh(sandbox, 'head -c 30M /dev/zero >/tmp/big')).outcome).toMatchObject({ reached });
  const onNextWorker = (await open({ dataDirectory })).sandboxes.get(who);
  const refused = await sh(onNextWorker, 'du -m --apparent-size /tmp/big; echo x >/tmp/more');
  expect(refused).toMatchObject({
    text: expect.stringMatching(/^9\t.*File too large/s),
    outcome: { code: 1, reached },
  });
  const waiting = await inBackground(sandbox, 'echo up; sleep 40');
  await sh(sandbox, 'touch /tmp/lock');
  waiting.stop.abort();
  expect((await waiting.outcome).cause).toBe('aborted');
  expect((await sh(sandbox, 'rm /tmp/big')).outcome).toEqual({ kind: 'exited', code: 0 });
  expect((await sh(sandbox, 'echo x >/tmp/more')).outcome).toEqual({ kind: 'exited', code: 0 });
});

test('a command that times out is told of the CPU limit exactly where that is enforced', async () => {
  const sandbox = sandboxes.get({ ...owner(), quota: { cpus: 0.01 } });
  const { outcome } = await sh(sandbox, 'while ((SECONDS < 5)); do :; done', { timeoutMs: 500 });
  const enforced = !sandboxes.enforcement.missing.includes('CPU limit');
  expect(outcome).toEqual({
    kind: 'stopped',
    cause: 'timeout',
    reached: enforced ? expect.stringContaining('0.01 cores') : undefined,
  });
});

describe('the system call filter', () => {
  test('refuses a call that would otherwise work, and a command cannot reach its cgroup', async () => {
    const script = `setarch -R true; setarch "$(uname -m)" echo plain; grep Seccomp: /proc/self/status; for fd in {0..9}; do [[ -e /proc/$$/fd/$fd ]] && echo $fd; done`;
    const { stdout, stderr } = await sh(sandboxes.get(owner()), script);
    expect([String(stdout), stderr]).toEqual([
      'plain\nSeccomp:\t2\n0\n1\n2\n',
      expect.stringContaining('not permitted'),
    ]);
  });

  function judge(filter: Buffer, call: number[]): number {
    let value = 0;
    for (let at = 0; ; at += 8) {
      const [code, operand] = [filter[at], filter.readUInt32LE(at + 4)];
      if (code === 0x06) return operand;
      const holds = { 0x15: value === operand, 0x25: value > operand, 0x45: (value & operand) !== 0 }[code];
      if (code === 0x20) value = call[operand / 4];
      else at += 8 * filter[at + (holds ? 2 : 3)];
    }
  }

  test.each([
    ['x64', 0xc000003e, { read: 0, mount: 165, keyctl: 250, clone: 56, socket: 41 }],
    ['arm64', 0xc00000b7, { read: 63, mount: 40, keyctl: 219, clone: 220, socket: 198 }],
  ])('for %s judges by the number, the first argument and the architecture', (name, architecture, calls) => {
    const VERDICTS = { 0x7fff0000: 'allow', 0x50001: 'EPERM', 0x50026: 'ENOSYS', 0x80000000: 'kill' };
    const verdict = (number, argument = 0, from = architecture) =>
      VERDICTS[judge(seccompFilter(name), [number, from, 0, 0, argument])];
    const { read, mount, keyctl, clone, socket } = calls;
    expect([verdict(read), verdict(clone, 17), verdict(socket, 2)]).toEqual(Array(3).fill('allow'));
    expect([verdict(mount), verdict(keyctl), verdict(425), verdict(clone, 0x10000000), verdict(socket, 40)]).toEqual(
      Array(5).fill('EPERM'),
    );
    expect([verdict(435), verdict(0x40000000 + mount), verdict(read, 0, 0x40000003)]).toEqual([
      'ENOSYS',
      'ENOSYS',
      'kill',
    ]);
  });
});

describe('cgroups', () => {
  const mounted = (root, point, rest) => `30 20 0:26 ${root} ${point} rw shared:4 - ${rest}`;

  test.each([
    ['0::/system.slice/p.service', mounted('/', '/c', 'cgroup2 cgroup2 rw'), [[2, '/c/system.slice/p.service', []]]],
    [
      '4:cpu,cpuacct:/docker/a/b\n3:blkio:/',
      mounted('/docker/a', '/c', 'cgroup cgroup rw,cpu,cpuacct'),
      [[1, '/c/b', ['cpu']]],
    ],
    ['4:memory:/docker/ab', mounted('/docker/a', '/c', 'cgroup cgroup rw,memory'), []],
    ['0::/../other', mounted('/', '/c', 'cgroup2 cgroup2 rw'), []],
  ])('are found for %j', (membership, mountinfo, expected) => {
    expect(locate(membership, mountinfo).map(({ version, path, controllers }) => [version, path, controllers])).toEqual(
      expected,
    );
  });

  // Plain files stand in for the kernel's: this shows what Paddock writes, and not what a kernel makes of it.
  function folderWith(files: Record<string, string>, folder = fs.mkdtempSync(`${scratch}/`)): string {
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(`${folder}/${name}`, text);
    return folder;
  }
  const v2 = (members) =>
    folderWith({
      'cgroup.controllers': 'cpu io memory pids\n',
      'cgroup.subtree_control': '',
      'cgroup.type': 'domain',
      'cgroup.procs': members.join('\n'),
    });

  test('of v2 are left alone if another process is in them', async () => {
    const own = v2([process.pid, process.ppid]);
    expect((await delegate(own)).controllers).toEqual([]);
    expect(fs.readdirSync(own)).toHaveLength(4);
  });

  test("of v2 get the runner in a leaf, and each sandbox's limits beside it", async () => {
    const own = v2([process.pid]);
    const read = (path) => fs.readFileSync(path, 'utf8');
    const hierarchies = [await delegate(own)];
    expect(read(`${own}/paddock-servers/cgroup.procs`)).toBe(String(process.pid));
    expect(read(`${own}/cgroup.subtree_control`)).toBe('+memory +pids +cpu');

    const cgroups = new Cgroups(hierarchies);
    const cgroup = cgroups.next();
    cgroup.make();
    const runner = cgroups.hierarchies[0].path;
    const limits = ['memory.max', 'memory.swap.max', 'pids.max', 'cpu.max'];
    const folder = folderWith(
      { ...Object.fromEntries(limits.map((name) => [name, ''])), 'memory.events': 'oom 3\noom_kill 2\n' },
      `${runner}/1`,
    );
    cgroup.limit({ memory_mb: 64, processes: 20, cpus: 1.5, disk_mb: 1 });
    expect(limits.map((name) => read(`${folder}/${name}`))).toEqual(['67108864', '0', '20', '150000 100000']);
    expect(cgroup.count('memory')).toBe(2);
    fs.rmSync(runner, { recursive: true });
    await Promise.all([cgroup.remove(), cgroups.close()]);
  });
});
