import { once } from 'node:events';
import { chmodSync, chownSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import {
  createDatabase,
  eventually,
  freePort,
  Http,
  mainOf,
  newEmail,
  PASSWORD,
  scratchDirectory,
  startRedis,
  Tab,
  tokenOf,
} from '#testing';
import { followManual } from './backup.fixture.ts';
import { isAlive, Launch } from './launcher.fixture.ts';
import { VARIABLE } from '../vaults/vaults.fixture.ts';

const LINK = /http:\S+\/invite#\w+/;
const NOBODY = 65_534;
const SERVERS = {
  gateway: /gateway\/main\.js/,
  worker: /worker\/main\.js/,
  runner: /runner\/main\.js/,
  postgres: /bin\/postgres\0/,
};

const paddock = (words, data, variables) =>
  new Launch([process.execPath, mainOf('cli'), ...words.split(' ')], data, variables);
const tenantsOf = async (start) => (await start.call('/v1/tenants', undefined, start.local.operator_key)).data;
const allGone = (pids) => eventually(() => !pids.some(isAlive));

async function expectTour(start) {
  const run = await start.beginTour();
  expect(run.status).toBe('waiting');
  expect(await start.finishTour(run)).toMatchObject({ status: 'completed', warnings: [] });
  return run;
}

async function expectRefusal(launch, message) {
  expect(await launch.exitCode).toBe(1);
  expect(launch.output).toMatch(message);
  expect(launch.output).not.toMatch(/^\s+at /m);
}

describe('one data directory, below a private folder and with an awkward name', () => {
  let data;
  let start;
  let firstRun;

  beforeAll(async () => {
    const parent = scratchDirectory();
    chmodSync(parent, 0o700);
    data = join(parent, "it's data");
    start = await new Launch(['npm', 'start'], data, {
      PORT: String(await freePort()),
      ANTHROPIC_API_KEY: 'ambient-dummy',
      PADDOCK_PRIVATE_HOSTS: 'internal.test',
      PADDOCK_SANDBOX_PROCESSES: '500',
      PADDOCK_DISK_RESERVE_MB: '512',
    }).running();
  });
  afterAll(() => Launch.endAll());

  test('the first start makes a tenant whose demo model completes a turn with an approval', async () => {
    firstRun = await expectTour(start);
  });

  test('the banner has the URL, says that the demo is scripted, and has a command that runs as pasted', () => {
    expect(start.output).toContain(`${start.local.url}/docs`);
    expect(start.output).toContain('scripted');
    const { checks } = JSON.parse(start.paste('doctor --json'));
    expect(checks).toContainEqual({ name: 'data directory', ok: true, detail: data });
    expect(checks).toContainEqual({ name: 'runners', ok: true, detail: 'the pool "default" has 1 online' });
  });

  test('output that is not a terminal has no link but a command for one, which another replaces and which works once', async () => {
    const accept = (url) => ({ body: { token: tokenOf({ url }), email: newEmail(), password: PASSWORD } });
    expect(start.output).not.toMatch(LINK);
    const [printed] = LINK.exec(start.pasteLine('tenant invite'));
    expect(readFileSync(join(data, 'paddock.log'), 'utf8')).not.toContain(tokenOf({ url: printed }));
    const tab = new Tab(start.local.url);
    const preview = await tab.call('inspectInvitation', { body: { token: tokenOf({ url: printed }) } });
    expect(preview).toMatchObject({ role: 'admin', tenant: { name: 'default' } });

    const [another] = LINK.exec(start.paste('tenant invite default'));
    expect(await tab.refusal('acceptInvitation', accept(printed))).toMatchObject({ status: 404 });
    const { memberships } = await tab.call('acceptInvitation', accept(another));
    expect(memberships).toMatchObject([{ tenant: { name: 'default' }, member: { role: 'admin' } }]);
    expect(await tab.refusal('acceptInvitation', accept(another))).toMatchObject({ status: 404 });
  });

  test('keys stay in files that only their owner reads, and stray variables reach no server', () => {
    for (const name of ['keys.json', 'local.json', 'first-tenant.json', 'paddock.log', 'postgres/password']) {
      expect([name, statSync(join(data, name)).mode & 0o777]).toEqual([name, 0o600]);
    }
    const shown = start.output + readFileSync(join(data, 'paddock.log'), 'utf8');
    expect(shown).not.toContain(start.local.admin_key);
    expect(shown).not.toContain(start.local.operator_key);
    for (const server of [SERVERS.gateway, SERVERS.worker, SERVERS.runner]) {
      expect(readFileSync(`/proc/${start.find(server)}/environ`, 'utf8')).not.toContain('ambient-dummy');
    }
  });

  test('the runner gets its own settings and nothing else', () => {
    const variables = readFileSync(`/proc/${start.find(SERVERS.runner)}/environ`, 'utf8').split('\0');
    expect(variables.flatMap((variable) => variable.split('=')[0] || []).sort()).toEqual(
      [
        'PADDOCK_AWAIT_SETTINGS',
        'PADDOCK_DATA_DIR',
        'PADDOCK_DISK_RESERVE_MB',
        'PADDOCK_RUNNER_DRAIN_SECONDS',
        'PADDOCK_RUNNER_TOKEN',
        'PADDOCK_SANDBOX_PROCESSES',
        'PADDOCK_URL',
        'PATH',
      ]
        .concat('NODE_CHANNEL_FD', 'NODE_CHANNEL_SERIALIZATION_MODE')
        .sort(),
    );
  });

  test('doctor names a pool that has no runner, and `paddock runner` with three settings serves it', async () => {
    const asOperator = (path, body) => start.call(path, body, start.local.operator_key);
    const { id } = await asOperator('/v1/tenants', { name: 'apart', quotas: { pool: 'apart' } });
    expect(start.paste('doctor')).toMatch(/! runners +the pool "apart" has none online.*paddock runner/s);

    const { token } = await asOperator('/v1/runner_tokens', { name: 'Apart', pool: 'apart' });
    const [own, PADDOCK_URL] = [scratchDirectory(), start.local.url];
    const wrong = paddock('doctor', own, { PADDOCK_URL, PADDOCK_RUNNER_TOKEN: 'x'.repeat(32) });
    await expectRefusal(wrong, /✗ gateway.*does not know the token/);
    const doctor = paddock('doctor', own, { PADDOCK_URL, PADDOCK_RUNNER_TOKEN: token });
    expect(await doctor.exitCode).toBe(0);
    expect(doctor.output).toMatch(/✓ gateway.*✓ sandbox/s);
    expect(doctor.output).not.toContain('database');

    const variables = { PADDOCK_URL, PADDOCK_RUNNER_TOKEN: token };
    const runner = new Launch([process.execPath, 'dist/apps/cli/main.js', 'runner'], own, variables);
    await runner.prints('The runner is ready');
    expect(start.paste('doctor')).toContain('the pool "apart" has 1 online');
    expect(await runner.interrupt()).toBe(0);
    await new Http(PADDOCK_URL, start.local.operator_key).call('deleteTenant', { params: { id } });
  });

  test('the secret key is rotated while the servers run', async () => {
    const keysOf = () => JSON.parse(readFileSync(join(data, 'keys.json'), 'utf8'));
    const [before, servers] = [keysOf(), [SERVERS.gateway, SERVERS.worker].map((server) => start.find(server))];
    const vault = await start.call('/v1/vaults', { display_name: 'V' });
    await start.call(`/v1/vaults/${vault.id}/credentials`, { auth: VARIABLE });
    expect(JSON.parse(start.paste('secret-key rotate --json'))).toMatchObject({ secrets: { spare: 0, unreadable: 0 } });
    expect(keysOf()).toEqual({ ...before, secret_key: expect.any(String), spare_secret_key: before.secret_key });
    writeFileSync(join(data, 'keys.json'), JSON.stringify({ ...keysOf(), spare_secret_key: undefined }));
    expect(start.paste('secret-key status')).toMatch(/encrypts [1-9]\d* stored secrets, and a spare key 0\.$/m);
    expect(start.processes()).toEqual(expect.arrayContaining(servers));
  });

  test('a second start there is refused while the first runs', async () => {
    await expectRefusal(paddock('start', data), /already running/);
  });

  test.each(Object.entries(SERVERS))('a %s that is killed is started again', async (name, commandLine) => {
    const killed = start.find(commandLine);
    process.kill(killed, 'SIGKILL');
    await eventually(() => ![killed, undefined].includes(start.find(commandLine)));
    const since = new Date().toISOString();
    const isBack = ({ data }) => data.some(({ state, last_seen_at }) => state === 'online' && last_seen_at > since);
    await eventually(() => start.call('/v1/runners', undefined, start.local.operator_key).then(isBack, () => false));
    await expectTour(start);
    expect(start.output).toContain(`${name} was killed by SIGKILL`);
  });

  test('Ctrl-C leaves no process, and the next start has the same tenant, key and runs, and no link now that it has an admin', async () => {
    const [processes, tenants, key] = [start.processes(), await tenantsOf(start), start.local.admin_key];
    await start.interrupt();
    await allGone(processes);
    expect(existsSync(join(data, 'postgres/data/postmaster.pid'))).toBe(false);
    const log = readFileSync(join(data, 'paddock.log'), 'utf8');
    const afterRunner = log.slice(log.lastIndexOf('The runner is stopping'));
    for (const text of ['The runner has stopped.', 'The worker is stopping']) expect(afterRunner).toContain(text);

    start = await paddock('start', data).running();
    expect(start.output).not.toContain('first admin');
    expect(await tenantsOf(start)).toEqual(tenants);
    expect(await start.call(`/v1/runs/${firstRun.id}`, undefined, key)).toMatchObject({ status: 'completed' });
  });

  test('after kill -9 of everything, the next start takes up the run that was waiting', async () => {
    const run = await start.beginTour();
    // Stopped first, so that none can react to the death of another.
    const processes = start.processes();
    for (const signal of ['SIGSTOP', 'SIGKILL']) for (const pid of processes) signalIfAlive(pid, signal);
    start = await paddock('start', data, { PORT: String(await freePort()) }).running();
    expect(await start.finishTour(run)).toMatchObject({ status: 'completed' });
  });

  test('kill -9 of the command alone, or of npm, takes everything with it, and the same port is free again', async () => {
    const PORT = new URL(start.local.url).port;
    for (const next of [() => new Launch(['npm', 'start'], data, { PORT }), () => paddock('start', data, { PORT })]) {
      const processes = start.processes();
      process.kill(start.pid, 'SIGKILL');
      await allGone(processes);
      start = await next().running();
    }
    expect(await tenantsOf(start)).toHaveLength(1);
    expect(await start.interrupt()).toBe(0);
  });

  test('with keys.json lost, it and doctor say so, and it starts once the new key is adopted', async () => {
    rmSync(join(data, 'keys.json'));
    await expectRefusal(paddock('start', data), /secret key .* is not the one that this database uses.*adopt/);
    await expectRefusal(paddock('doctor', data), /✗ secret key/);
    expect(await paddock('secret-key adopt', data).exitCode).toBe(0);
    start = await paddock('start', data).running();
    expect(await start.interrupt()).toBe(0);
  });

  test('an unpacked archive shows what came back and runs no server until it is resumed, even if it is started twice', async () => {
    const [archive, PADDOCK_DATA_DIR] = [scratchDirectory(), join(scratchDirectory(), 'restored')];
    await followManual('archive', archive, { PADDOCK_DATA_DIR: data });
    await followManual('unpack', archive, { PADDOCK_DATA_DIR });
    await expectRefusal(paddock('doctor', PADDOCK_DATA_DIR), /✗ restore/);
    const first = paddock('start', PADDOCK_DATA_DIR);
    await first.prints('restore resume');
    expect(await first.interrupt()).toBe(0);

    const log = join(PADDOCK_DATA_DIR, 'paddock.log');
    rmSync(log);
    const second = paddock('start', PADDOCK_DATA_DIR);
    await second.prints('restore resume');
    expect(second.output).toMatch(/API keys: 1\n  key_\w+  default .*Members: 1\n/s);
    await expectRefusal(paddock('doctor', PADDOCK_DATA_DIR), /✗ restore/);
    const readyServers = () => readFileSync(log, 'utf8').match(/The \w+ is ready/g);
    expect(readyServers()).toBeNull();
    second.pasteLine('restore resume');
    await second.running();
    expect(readyServers()).toHaveLength(3);
    expect(await second.interrupt()).toBe(0);
  });

  test('a database made by another major version of Postgres is refused, with what to install', async () => {
    writeFileSync(join(data, 'postgres/data/PG_VERSION'), '9\n');
    await expectRefusal(paddock('start', data), /made by Postgres 9.*postgresql-9/);
  });
});

function signalIfAlive(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

describe('a fresh data directory', () => {
  afterEach(() => Launch.endAll());

  /** PATH with a program of the test's own in front. */
  function standIn(name, script) {
    const folder = scratchDirectory();
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return { PATH: `${folder}:${process.env.PATH}` };
  }

  /** The checkout and Node may be in root's home, so the user gets them at another path, in its own mount table. */
  function startAsNobody(data) {
    const [checkout, node] = [scratchDirectory(), join(scratchDirectory(), 'node')];
    writeFileSync(node, '');
    chownSync(data, NOBODY, NOBODY);
    const script = `mount --bind . "$1" && mount --bind "$0" "$2" && cd / &&
      exec setpriv --reuid=${NOBODY} --regid=${NOBODY} --clear-groups --pdeathsig keep "$2" "$1/dist/apps/cli/main.js" start`;
    return new Launch(['unshare', '--mount', 'sh', '-c', script, process.execPath, checkout, node], data);
  }

  test('a terminal is shown the link for the first admin, and then the key', async () => {
    const command = `exec '${process.execPath}' '${mainOf('cli')}' start`;
    const start = await new Launch(
      ['script', '--quiet', '--command', command, '/dev/null'],
      scratchDirectory(),
    ).running();
    const [link] = LINK.exec(start.output);
    expect(start.output.indexOf(start.local.admin_key)).toBeGreaterThan(start.output.indexOf(link));
    const body = { token: tokenOf({ url: link }) };
    expect(await new Tab(start.local.url).call('inspectInvitation', { body })).toMatchObject({ role: 'admin' });
    process.kill(start.processes()[1], 'SIGINT');
    await start.exitCode;
  });

  test('an ordinary user gets the same, Ctrl-C returns only when every process has ended, and they can archive it all', async () => {
    const data = scratchDirectory();
    chmodSync(data, 0o700);
    const start = await (process.getuid() === 0 ? startAsNobody(data) : paddock('start', data)).running();
    await expectTour(start);
    expect(statSync(join(data, 'keys.json')).uid).not.toBe(0);
    const servers = Object.values(SERVERS).map((server) => start.find(server));
    expect(servers.filter(isAlive)).toHaveLength(4);
    expect(await start.interrupt()).toBe(0);
    expect(servers.filter(isAlive)).toEqual([]);

    const archive = scratchDirectory();
    chmodSync(archive, 0o777);
    await followManual('archive', archive, { PADDOCK_DATA_DIR: data }, statSync(join(data, 'keys.json')).uid);
  });

  test('with DATABASE_URL and REDIS_URL it runs no Postgres, and a crash while making the tenant makes no second', async () => {
    const [database, redis] = await Promise.all([createDatabase({ owner: 'plain' }), startRedis()]);
    const variables = { DATABASE_URL: database.url, REDIS_URL: redis.url };
    const data = scratchDirectory();
    const crashed = JSON.stringify({ [database.url.split('@')[1]]: { idempotency_key: 'kept-before-the-request' } });
    try {
      for (const round of ['first', 'again']) {
        writeFileSync(join(data, 'first-tenant.json'), crashed);
        const start = await paddock('start', data, variables).running();
        expect(start.find(SERVERS.postgres)).toBeUndefined();
        expect(await tenantsOf(start)).toHaveLength(1);
        if (round === 'again') await expectTour(start);
        await start.interrupt();
      }
      expect(await paddock('doctor', data, variables).exitCode).toBe(0);
    } finally {
      await Promise.all([database.drop(), redis.stop()]);
    }
  });

  test('when namespaces are refused it does not start, and doctor gives the remedy', async () => {
    const path = standIn('runc', 'echo "failed to unshare user namespace: Operation not permitted" >&2; exit 1');
    const data = scratchDirectory();
    await expectRefusal(paddock('start', data, path), /Cannot start a sandbox.*failed to unshare/s);
    expect(existsSync(join(data, 'local.json'))).toBe(false);

    const doctor = paddock('doctor --json', data, path);
    expect(await doctor.exitCode).toBe(1);
    expect(JSON.parse(doctor.output).checks.filter(({ ok }) => !ok)).toEqual([
      expect.objectContaining({ name: 'sandbox', remedy: expect.stringMatching(/--privileged|apparmor\.d/) }),
    ]);
  });

  test('a busy port, a bad setting and a damaged key file are each named, with the remedy', async () => {
    const listener = createServer().listen(0, '127.0.0.1');
    await once(listener, 'listening');
    const PORT = String(listener.address().port);
    const data = scratchDirectory();
    await expectRefusal(paddock('start', data, { PORT }), /Port \d+ is in use.*PORT=/).finally(() => listener.close());
    await expectRefusal(paddock('start', data, { PORT: 'eighty' }), /PORT: must be a whole number/);

    writeFileSync(join(data, 'keys.json'), '{"secret_key": "abc');
    await expectRefusal(paddock('start', data), /keys\.json is damaged\. Restore it/);
    expect(readFileSync(join(data, 'keys.json'), 'utf8')).toBe('{"secret_key": "abc');
  });

  test('doctor names a database and a Redis that do not answer, without their passwords', async () => {
    const nobody = `user:hunter2@127.0.0.1:${await freePort()}`;
    const variables = { DATABASE_URL: `postgres://${nobody}/paddock`, REDIS_URL: `redis://${nobody}` };
    const doctor = paddock('doctor', scratchDirectory(), variables);
    await expectRefusal(
      doctor,
      /✗ database.*ECONNREFUSED.*Check DATABASE_URL.*✗ redis.*ECONNREFUSED.*Check REDIS_URL/s,
    );
    expect(doctor.output).not.toContain('hunter2');
  });

  test.each(['gateway', 'worker', 'runner'])(
    '`paddock %s` is the server itself, and asks for what it lacks',
    async (name) => {
      const unset = new Launch([process.execPath, 'dist/apps/cli/main.js', name], scratchDirectory());
      expect(await unset.exitCode).toBe(78);
      expect(unset.output).toMatch(/is not set/);
    },
  );
});
