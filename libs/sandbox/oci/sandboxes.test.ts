import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { eventually as until, sandboxCache, TEST_RUNTIME } from '#testing';
import { bashScript, claimCgroups } from '../index.ts';
import { folderOf, owner, sh, useSandboxes } from './sandboxes.fixture.ts';

const NOBODY = 65_534;
const isRoot = process.getuid() === 0;
const { scratch, open } = useSandboxes();

/** The folders of the containers that are up. */
const bundlesIn = (data) =>
  fs
    .readdirSync(join(data, 'run'))
    .flatMap((run) =>
      fs.readdirSync(join(data, 'run', run)).flatMap((name) => (name.startsWith('sandbox-') ? [join(run, name)] : [])),
    );
const pidOf = (data, bundle) => Number(fs.readFileSync(join(data, 'run', bundle, 'pid'), 'utf8'));
const sleepers = async (sandbox) => (await sh(sandbox, 'cat /proc/[0-9]*/comm 2>/dev/null | grep -c ^sleep; :')).text;

function startSleeping(sandbox, options = {}) {
  let outcome;
  const argv = bashScript(`setsid sleep 600 >&- 2>&- & echo started; sleep 600 | cat`);
  return new Promise((resolve) => {
    const onOutput = () => resolve({ outcome });
    outcome = sandbox.run({ argv, readOnly: false, timeoutMs: 60_000, onOutput, ...options });
  });
}

let sandboxes, dataDirectory;
beforeAll(async () => ({ sandboxes, dataDirectory } = await open()));

describe('a command', () => {
  test('gets its input, variables and directory, and its exit code comes back', async () => {
    const options = { stdin: 'in ', env: { WORD: 'a b\n' }, cwd: '/tmp' };
    const ran = await sh(sandboxes.get(owner()), 'cat; echo "$WORD$PWD"; exit 7', options);
    expect(ran).toMatchObject({ text: 'in a b\n/tmp\n', outcome: { kind: 'exited', code: 7 } });
  });

  test('cannot be given a variable that would become a command', async () => {
    await expect(sh(sandboxes.get(owner()), ':', { env: { 'A;touch x': '' } })).rejects.toThrow('cannot name');
    await expect(sh(sandboxes.get(owner()), ':', { env: { A: 'x\0--version' } })).rejects.toThrow('NUL');
  });

  test('gets its arguments whole, and none can become a command', async () => {
    const words = ['', '"a b"\n', 'é😀\\', "'$(id)", ''];
    const sandbox = sandboxes.get(owner());
    expect((await sh(sandbox, '', { argv: ['printf', '[%s]', ...words] })).text).toBe(`[${words.join('][')}]`);
    await expect(sh(sandbox, '', { argv: ['echo', 'a\0b'] })).rejects.toThrow('NUL');
    expect((await sh(sandbox, '', { argv: ['no-such'] })).outcome.code).toBe(127);
  });

  test("has its own three descriptors, and none of the first process's or of a command beside it", async () => {
    const sandbox = sandboxes.get(owner());
    const stop = new AbortController();
    const { outcome } = await startSleeping(sandbox, { signal: stop.signal });
    const listing = "find /proc/$$/fd -type l ! -lname /dev/null -printf '%f ' >/dev/stdout; :";
    expect((await sh(sandbox, listing)).text).toBe('0 1 2 ');
    stop.abort();
    await outcome;
  });

  test('has pipes that take a write of no bytes, and say how much is waiting', async () => {
    const script = `select($in = "\\1", undef, undef, 20); ioctl(STDIN, 0x541B, $count = "\\0" x 4) or die $!;
      defined syswrite($_, "") or die $! for STDOUT, STDERR; print unpack("i", $count)`;
    const ran = await sh(sandboxes.get(owner()), `perl -e '${script}'`, { stdin: Readable.from(['four']) });
    expect(ran.text).toBe('4');
  });

  test('that does not read its input holds up nothing else', async () => {
    const ran = await sh(sandboxes.get(owner()), 'sleep 60', { stdin: Buffer.alloc(8e6), timeoutMs: 50 });
    expect(ran.outcome).toEqual({ kind: 'stopped', cause: 'timeout' });
  });

  test('is lost with its container, and the next one gets a new one', async () => {
    const { sandboxes: own, dataDirectory: data } = await open();
    const sandbox = own.get(owner());
    const { outcome } = await startSleeping(sandbox);
    process.kill(pidOf(data, bundlesIn(data)[0]), 'SIGKILL');
    expect(await outcome).toEqual({ kind: 'stopped', cause: 'lost' });
    expect(await sleepers(sandbox)).toBe('0\n');
  });

  test("whose container has died costs no process that has that container's pid by now", async () => {
    const { sandboxes: own, dataDirectory: data } = await open();
    const { outcome } = await startSleeping(own.get(owner()));
    const [bundle] = bundlesIn(data);
    const pid = pidOf(data, bundle);
    const heir = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
    const ended = once(heir, 'exit');
    // No test can choose a pid, so the records are changed instead, before the runner learns of the death.
    process.kill(pid, 'SIGKILL');
    const records = [join(data, 'run', bundle, 'pid'), join(data, 'run', bundle, '../state')];
    execFileSync('find', [...records, '-type', 'f', '-exec', 'sed', '-i', `s/\\b${pid}\\b/${heir.pid}/g`, '{}', '+']);
    await outcome;
    await own.close();
    heir.stdin.end();
    expect(await ended).toEqual([0, null]);
  });

  test('sees and can kill the others of its session, but not the sandbox', async () => {
    const sandbox = sandboxes.get(owner());
    const { outcome } = await startSleeping(sandbox);
    await until(async () => (await sleepers(sandbox)) === '2\n');
    // gVisor lets a signal through to the first process, which ends the sandbox.
    await sh(sandbox, `echo kept >/dev/shm/mark; kill -KILL ${TEST_RUNTIME === 'gvisor' ? '' : 1} -1`);
    expect(await outcome).toEqual({ kind: 'exited', code: 137 });
    expect((await sh(sandbox, 'cat /dev/shm/mark; : </dev/tcp/127.0.0.1/3128')).text).toBe('kept\n');
  });

  test('has what it leaves killed, however that hides, unless its caller follows that', async () => {
    const sandbox = sandboxes.get(owner());
    const hiding = '(env -i setsid sleep 600 >&- 2>&- &)';
    expect((await sh(sandbox, hiding)).outcome).toEqual({ kind: 'exited', code: 0, left: ['sleep'] });
    expect(await sleepers(sandbox)).toBe('0\n');

    const rests = [];
    let later = '';
    const stop = new AbortController();
    const onLeft = (follow) =>
      rests.push(follow({ timeoutMs: Infinity, signal: stop.signal, onOutput: (chunk) => (later += chunk) }));
    const first = await sh(sandbox, 'mkfifo /dev/shm/go; (read -r word </dev/shm/go; echo $word) & echo first', {
      onLeft,
    });
    expect(first).toMatchObject({ text: 'first\n', outcome: { left: ['bash'] } });
    await sh(sandbox, 'echo later >/dev/shm/go');
    expect([await rests[0], later]).toEqual([{ kind: 'exited', code: 0 }, 'later\n']);

    await sh(sandbox, hiding, { onLeft });
    expect(await sleepers(sandbox)).toBe('1\n');
    stop.abort();
    expect([await rests[1], await sleepers(sandbox)]).toEqual([{ kind: 'stopped', cause: 'aborted' }, '0\n']);
  });

  test('sees no other session, host file, host process or runner variable', async () => {
    await sh(sandboxes.get(owner()), 'touch /workspace/theirs ~/theirs /tmp/theirs /usr/theirs /etc/theirs');
    const mine = sandboxes.get(owner());
    expect(
      (await sh(mine, `find /workspace ~ /tmp -mindepth 1; ls -d ${dataDirectory} /*/theirs 2>/dev/null`)).text,
    ).toBe('');
    const names = 'sort -u /proc/[0-9]*/comm 2>/dev/null | grep -vxE "sort|grep|paddock-pipe"';
    expect((await sh(mine, names)).text).toBe('bash\nsocat\n');
    expect(process.env.JEST_WORKER_ID).toBeDefined();
    expect((await sh(mine, 'env; cat /proc/1/environ')).text).not.toContain('JEST_WORKER_ID');
  });

  test('reaches its own listeners, and none that the test opened on the host', async () => {
    const name = randomUUID();
    const servers = [{ host: '127.0.0.1', port: 0 }, { path: `\0${name}` }].map((at) => createServer().listen(at));
    await Promise.all(servers.map((server) => once(server, 'listening')));
    const connect = `(: </dev/tcp/127.0.0.1/${servers[0].address().port}) 2>/dev/null && echo reached`;
    const probe = `${connect}; grep -c ${name} /proc/net/unix; true`;
    const onHost = execFileSync('bash', ['--norc', '-c', probe]).toString();
    const inside = await sh(sandboxes.get(owner()), probe);
    for (const server of servers) server.close();
    expect([onHost, inside.text]).toEqual(['reached\n1\n', '0\n']);

    const listen = `$s = IO::Socket::INET->new(LocalAddr => "localhost", Listen => 1)`;
    const perl = `${listen}; print "own" if IO::Socket::INET->new("localhost:" . $s->sockport)`;
    expect((await sh(sandboxes.get(owner()), `perl -MIO::Socket::INET -e '${perl}'`)).text).toBe('own');
  });

  test('that is read-only can write neither the system nor the workspace, nor reach a process that can', async () => {
    const sandbox = sandboxes.get(owner());
    await sh(sandbox, 'echo installed >/usr/lib/mark');
    const stop = new AbortController();
    const { outcome } = await startSleeping(sandbox, { signal: stop.signal });
    const script = `cat /usr/lib/mark; test -w /var/tmp && echo seems writable; mount -o remount,rw /workspace
      for folder in / /usr /etc /var/log/paddock /.paddock/* /workspace /proc/[0-9]*/root/workspace /tmp ~; do
        touch $folder/new && echo $folder
      done`;
    expect(String((await sh(sandbox, script, { readOnly: true })).stdout)).toBe('installed\n/tmp\n/home/agent\n');
    stop.abort();
    await outcome;
  });

  test('leaves no process when it times out or is aborted, at whatever moment of its start', async () => {
    const sandbox = sandboxes.get(owner());
    const script = `setsid sleep 600 >&- 2>&- & sleep 600 | cat`;
    expect((await sh(sandbox, script, { timeoutMs: 300 })).outcome).toEqual({ kind: 'stopped', cause: 'timeout' });
    for (let ms = 0; ms < 20; ms++) {
      expect((await sh(sandbox, script, { signal: AbortSignal.timeout(ms) })).outcome.cause).toBe('aborted');
      expect(await sleepers(sandbox)).toBe('0\n');
    }
  });
});

describe("a session's files", () => {
  test('appear at the first command, and are closed to other users', async () => {
    const who = owner(42);
    const sandbox = sandboxes.get(who);
    expect(await sandbox.hasFiles()).toBe(false);
    await sh(sandbox, 'chmod 777 /workspace; touch /workspace/a');
    const folder = folderOf(dataDirectory, who);
    expect(fs.statSync(folder).mode & 0o007).toBe(0);
    expect(fs.statSync(join(folder, 'workspace/a')).uid).toBe(isRoot ? 1_900_000_042 : process.getuid());
  });

  test('cannot be placed elsewhere by an id', () => {
    expect(() => sandboxes.get({ ...owner(), sessionId: '../other' })).toThrow('cannot name');
  });

  test('outlive the release of an idle sandbox', async () => {
    const sandbox = (await open({ idleMs: 1 })).sandboxes.get(owner());
    await sh(sandbox, 'echo 1 >/workspace/a; echo 2 >~/a; echo 3 >/tmp/a; echo 4 >/usr/bin/a; echo 5 >/dev/shm/a');
    await delay(10);
    expect(String((await sh(sandbox, 'cat {/workspace,~,/tmp,/usr/bin,/dev/shm}/a')).stdout)).toBe('1\n2\n3\n4\n');
  });

  test('can lie under a private folder', async () => {
    const { sandboxes: hidden } = await open({ dataDirectory: join(fs.mkdtempSync(`${scratch}/`), 'data') });
    expect((await sh(hidden.get(owner()), 'echo kept >/workspace/a; cat /workspace/a')).text).toBe('kept\n');
  });

  test('are purged with their running command, and a link among them leads nowhere', async () => {
    const who = owner();
    const bystander = join(scratch, 'bystander');
    fs.mkdirSync(join(bystander, 'kept'), { recursive: true });
    await sh(sandboxes.get(who), `ln -s ${bystander} /workspace/link; touch ~/.a /tmp/a`);
    const { outcome } = await startSleeping(sandboxes.get(who));
    await Promise.all([sandboxes.purge(who), sandboxes.purge(who)]);
    await sandboxes.purge(who);
    expect(await outcome).toEqual({ kind: 'stopped', cause: 'lost' });
    expect(fs.existsSync(folderOf(dataDirectory, who))).toBe(false);
    expect(fs.readdirSync(bystander)).toEqual(['kept']);
  });
});

test('past the cap, the longest idle sandbox is released and a busy one is not', async () => {
  const { sandboxes: few } = await open({ maxLive: 2 });
  const [busy, idle, newest] = [owner(), owner(), owner()];
  const stop = new AbortController();
  const { outcome } = await startSleeping(few.get(busy), { signal: stop.signal });
  const isSame = async () => (await sh(few.get(idle), 'ls /dev/shm; touch /dev/shm/mark')).text === 'mark\n';
  expect([await isSame(), await isSame()]).toEqual([false, true]);
  await sh(few.get(newest), ':');
  expect(await isSame()).toBe(false);
  stop.abort();
  expect(await outcome).toEqual({ kind: 'stopped', cause: 'aborted' });
});

test('up to four sandboxes start ahead of their first commands, and one that is used makes room for another', async () => {
  const { sandboxes: ahead, dataDirectory: data } = await open();
  const before = bundlesIn(data).length;
  const owners = Array.from({ length: 5 }, () => owner());
  await Promise.all(owners.map((who) => ahead.warm(who, false)));
  const spare = bundlesIn(data);
  expect(spare).toHaveLength(before + 4);
  expect(fs.existsSync(folderOf(data, owners[4]))).toBe(false);

  expect((await sh(ahead.get(owners[0]), 'echo kept >/workspace/a; cat /workspace/a')).text).toBe('kept\n');
  expect(bundlesIn(data)).toEqual(spare);
  await ahead.warm(owners[4], false);
  expect(bundlesIn(data)).toHaveLength(before + 5);

  await ahead.purge(owners[1]);
  expect(bundlesIn(data)).toHaveLength(before + 4);
  expect(fs.existsSync(folderOf(data, owners[1]))).toBe(false);
});

describe('a runner process, from the build', () => {
  function startRunner(body, { ordinary = false, extra = [], quota = {} } = {}) {
    const data = fs.mkdtempSync(`${scratch}/`);
    fs.chmodSync(data, 0o755);
    const demote = ordinary && isRoot;
    if (demote) fs.chownSync(data, NOBODY, NOBODY);
    const shared = { cacheDirectory: sandboxCache(), runtime: TEST_RUNTIME };
    const source = `
      import { bashScript, Sandboxes } from '#sandbox';
      ${demote ? `process.setgroups([]); process.setgid(${NOBODY}); process.setuid(${NOBODY});` : ''}
      const dataDirectory = ${JSON.stringify(data)};
      const sandboxes = await Sandboxes.open({ dataDirectory, idleMs: 60000, ...${JSON.stringify(demote ? {} : shared)} });
      const owner = { tenantId: 't', sessionId: 's', tenantNumber: 1, quota: ${JSON.stringify(quota)} };
      const say = (value) => console.log(JSON.stringify(value));
      const onOutput = (chunk) => say(String(chunk));
      const run = (script) => sandboxes.get(owner).run({ argv: bashScript(script), readOnly: false, timeoutMs: 60000, onOutput });
      ${body}
      await sandboxes.close();`;
    const stdio = ['pipe', 'pipe', 'inherit', ...extra];
    const runner = spawn(process.execPath, ['--input-type=module'], { env: { PATH: process.env.PATH }, stdio });
    runner.stdin.end(source);
    const lines = createInterface({ input: runner.stdout })[Symbol.asyncIterator]();
    return { runner, data, next: async () => JSON.parse((await lines.next()).value) };
  }

  test('that is killed leaves no container and no cgroup', async () => {
    const { runner, data, next } = startRunner(`await run('setsid sleep 600 & echo started; wait');`);
    await next();
    const [bundle] = bundlesIn(data);
    const cgroups = (await claimCgroups()).map(({ path }) => join(path, `paddock-${/sandbox-(\w+)/.exec(bundle)[1]}`));
    const traces = [`/proc/${pidOf(data, bundle)}/root`, join(data, 'run', bundle), ...cgroups];
    expect(traces.filter((path) => !fs.existsSync(path))).toEqual([]);
    runner.kill('SIGKILL');
    await until(() => !traces.some((path) => fs.existsSync(path)));
  });

  test('of an ordinary user says what it lacks, still stops overuse, and purges locked folders', async () => {
    const { data, next } = startRunner(
      `say(sandboxes.enforcement);
      say(await Sandboxes.open({ dataDirectory, idleMs: 1, requireFull: true }).catch(String));
      await run('echo $(id -u) >/usr/bin/mine && chown 5:5 /usr/bin/mine && cat /usr/bin/mine');
      say(await run(\`exec perl -e '$x = "x"; $x x= 1e8; sleep 25'\`));
      say(await run('exec 2>&-; for _ in {1..70}; do sleep 25 & done; wait'));
      say(await run('cd /workspace && mkdir -p a/b && touch a/b/c && chmod 000 a/b a /workspace ~ /tmp'));
      await sandboxes.purge(owner);
      say('purged');`,
      { ordinary: true, quota: { memory_mb: 48, processes: 24 } },
    );
    expect(await next()).toEqual({
      runtime: 'namespaces',
      level: 'partial',
      missing: expect.arrayContaining(['host uid per tenant']),
    });
    expect(await next()).toMatch(/PADDOCK_SANDBOX_ENFORCEMENT is full.*host uid per tenant/);
    expect(await next()).toBe('0\n');
    expect((await next()).reached).toContain('memory limit of 48 MB');
    expect((await next()).reached).toContain('limit of 24 processes');
    expect(await next()).toEqual({ kind: 'exited', code: 0 });
    await next();
    expect(fs.readdirSync(join(data, 'sandboxes'))).toEqual([]);
  });

  test('does not hand on a descriptor that it inherited', async () => {
    fs.writeFileSync(join(scratch, 'inherited'), 'secret');
    const file = fs.openSync(join(scratch, 'inherited'), 'r');
    const extra = [...Array(37).fill('ignore'), file];
    const { next } = startRunner(`await run('echo "[$(cat 2>&- <&40)]"');`, { extra });
    fs.closeSync(file);
    expect(await next()).toBe('[]\n');
  });
});
