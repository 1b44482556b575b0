// Each folder in old-data is a backup that a release made. They are never edited: a failure here means that an upgrade would fail.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { migrate } from '#store';
import { bash, calls, createDatabase, Http, says, scratchDirectory, Stack, TestSession } from '#testing';
import { sha256 } from '../files/files.fixture.ts';
import { contentsOf, followManual } from '../install/backup.fixture.ts';
import { signIn, tenantsOf } from '../members/members.fixture.ts';
import { testMoveToRunners } from './only-0.1.0.fixture.js';
import { testSince020 } from './since-0.2.0.fixture.js';

const KEPT = fileURLToPath(new URL('.', import.meta.url));
const releases = readdirSync(KEPT).filter((name) => /^\d/.test(name));

const without = (column) => (row) => Object.fromEntries(Object.entries(row).filter(([name]) => name !== column));

/** A migration that moves or rewrites data on purpose says here where it went. */
const MOVED = {
  // Jobs, harnesses' programs and the folders to remove belong to runners, and no longer to workers or pools.
  '0021_runners': {
    sessions: ({ job_host, ...row }) => ({ ...row, harness_worker: row.harness_id ? job_host : null }),
    workers: without('harnesses'),
    purges: without('pool'),
  },
};

/** The fields of a reply that depend on today's date, or on the deadlines that the test puts off. */
const DATED = `expires_at duration_seconds month_to_date month_to_date_usd upcoming_runs_at kept_until`.split(' ');

/** Makes the restored database look like one that is upgraded in place, before anything in it has expired. */
const AS_IF_UPGRADED_TODAY = `
  UPDATE live_mark SET written_by = pg_current_xact_id()::xid::text;
  UPDATE runners SET lost = true;
  UPDATE sessions SET due_at = '2999-01-01' WHERE due_at > updated_at + interval '1 hour';
  UPDATE approvals SET expires_at = '2999-01-01' WHERE status = 'pending';
  UPDATE questions SET request = request::jsonb || '{"expires_at": "2999-01-01T00:00:00.000Z"}' WHERE status = 'pending';
  UPDATE work_calls SET expires_at = '2999-01-01';
  UPDATE session_tokens SET expires_at = '2999-01-01';
  UPDATE builds SET kept_until = '2999-01-01' WHERE kept_until IS NOT NULL;
  UPDATE deployments SET next_run_at = '2999-01-01' WHERE next_run_at IS NOT NULL`;

async function restore(folder) {
  const database = await createDatabase({ owner: 'plain' });
  const PADDOCK_DATA_DIR = scratchDirectory();
  const PADDOCK_SECRET_KEY = await followManual('restore', folder, { DATABASE_URL: database.url, PADDOCK_DATA_DIR });
  const part = existsSync(join(folder, 'storage.tar')) ? 'restore-store' : 'restore-workspaces';
  await followManual(part, folder, { PADDOCK_DATA_DIR });
  return { database, settings: { PADDOCK_DATA_DIR, PADDOCK_SECRET_KEY } };
}

function objectsIn({ PADDOCK_DATA_DIR: cwd }) {
  const list = `find storage/id storage/tenants -type f -exec sha256sum {} + | sort`;
  return execFileSync('sh', ['-c', list], { cwd, encoding: 'utf8' });
}

describe.each(releases)('the data of release %s', (release) => {
  const known = JSON.parse(gunzipSync(readFileSync(join(KEPT, release, 'known.json.gz'))).toString());
  let stack, http, before, after, applied;
  const session = (name) => new TestSession(http, known.sessions[name]);
  const nextEnd = async (resumed) => {
    const ended = (await resumed.events('turn.ended')).map(({ id }) => id);
    return () => resumed.next('turn.ended', ({ id }) => !ended.includes(id));
  };

  beforeAll(async () => {
    const restored = await restore(join(KEPT, release));
    const { url, adminUrl } = restored.database;
    before = await contentsOf(adminUrl);
    applied = await migrate(url);
    after = await contentsOf(adminUrl);
    execFileSync('psql', [adminUrl, '-qc', AS_IF_UPGRADED_TODAY]);
    stack = await Stack.start(restored);
    http = new Http(stack.gateway.url, known.key);
    stack.model.respond(() => says('Done.'));
  });
  afterEach(() => expect([...stack.model.rejections, ...stack.servers.flatMap(({ errors }) => errors)]).toEqual([]));
  afterAll(() => stack?.close());

  test('every row comes through the migrations', () => {
    expect(Object.keys(before).length).toBeGreaterThan(40);
    for (const [table, rows] of Object.entries(before)) {
      expect([table, rows.length > 0]).toEqual([table, true]);
      const moved = rows.map((row) => applied.reduce((sofar, name) => MOVED[name]?.[table]?.(sofar) ?? sofar, row));
      const kept = expect.arrayContaining(moved.map((row) => expect.objectContaining(row)));
      expect({ [table]: after[table] }).toEqual({ [table]: kept });
    }
  });

  test('the API says what it said, and keys, passwords, secrets and files open', async () => {
    const reads = JSON.parse(JSON.stringify(known.reads).replaceAll(known.url, http.url), (key, value) =>
      DATED.includes(key) ? undefined : value,
    );
    for (const { name, sent, reply } of reads) {
      expect({ name, reply: await http.call(name, sent) }).toMatchObject({ name, reply });
    }
    expect(await tenantsOf(await signIn(http, known.member.email, known.member.password))).toEqual([known.tenant]);
    const { secrets } = await stack.operator.call('getSecretKey');
    expect(secrets.current).toBeGreaterThan(5);
    expect(secrets.unreadable).toBe(0);
    const { data: files } = await http.call('listFiles');
    const output = files.find(({ filename }) => filename === 'report.txt');
    expect(await (await http.fetch('downloadFile', { params: { id: output.id } })).text()).toBe('report\n');
  });

  if (release === '0.1.0') testMoveToRunners(() => ({ stack, http, known, before }));

  describe('with the model at its new address', () => {
    beforeAll(async () => {
      const body = { base_url: stack.model.url, api_key: stack.model.apiKey, extra_headers: null, extra_body: null };
      for (const { id } of (await http.call('listProviders')).data)
        await http.call('updateProvider', { params: { id }, body });
    });

    test("the waiting approval is answered, and its command runs in the shell's old folder and variables", async () => {
      const waiting = session('waiting');
      await waiting.decide({ id: known.approval }, 'allow');
      expect(await waiting.ended()).toMatchObject({ outcome: 'completed' });
      expect(await waiting.file('work/draft-published.txt')).toBe('written before\n');
      expect(await waiting.events('notice')).toEqual([]);
    });

    test('the custom tool gets its result', async () => {
      const asking = session('asking');
      const content = [{ type: 'text', text: 'Shipped.' }];
      await asking.post({ type: 'user.custom_tool_result', custom_tool_use_id: known.customCall, content });
      expect(await asking.ended()).toMatchObject({ outcome: 'completed' });
      expect(JSON.stringify(stack.model.requests.at(-1).body)).toContain('Shipped.');
    });

    test('the child is a thread, and takes a follow-up that it answers from its old conversation', async () => {
      const firstChild = 'SELECT id, parent_id FROM sessions WHERE parent_id IS NOT NULL ORDER BY id LIMIT 1';
      const [{ id, parent_id }] = await stack.sql(firstChild);
      const parent = new TestSession(http, parent_id);
      const { data: threads } = await http.call('listThreads', { params: parent.params });
      expect(threads).toMatchObject([{ parent_thread_id: null }, { status: 'idle', paddock: { session_id: id } }]);
      const ended = await nextEnd(parent);
      stack.model.script(
        calls('delegate', { session_id: id, task: 'Once more.' }),
        says('Hello again.'),
        says('Done.'),
      );
      await parent.send('Ask it again.');
      expect(await ended()).toMatchObject({ outcome: 'completed' });
      expect(JSON.stringify(stack.model.requests.at(-2).body)).toContain('Hello from the child.');
      expect((await parent.results()).at(-1).text).toContain('| Hello again.');
    });

    test('the compacted session goes on from its summary', async () => {
      const compacted = session('compacted');
      const ended = await nextEnd(compacted);
      const request = stack.model.nextRequest();
      await compacted.send('And now?');
      expect(await ended()).toMatchObject({ outcome: 'completed' });
      expect((await request).messages[0].text).toContain('SUMMARY: counting.');
    });

    if (release !== '0.1.0') testSince020(() => ({ stack, http, known }));
  });

  test("a new tenant's number is not an old one's, whose files it would own", async () => {
    const { id } = await stack.tenant();
    const [{ number }] = await stack.sql('SELECT number FROM tenants WHERE id = $1', [id]);
    expect(number).toBeGreaterThan(Math.max(...before.tenants.map((tenant) => tenant.number)));
  });

  if (release !== releases.at(-1)) return;

  test('a backup by an ordinary owner restores to the same rows, objects and key', async () => {
    // A table that the manual's pg_dump could not see into would be dumped as empty.
    const hidden = await stack.sql(
      `SELECT relname FROM pg_class WHERE relrowsecurity AND NOT EXISTS
         (SELECT FROM pg_policies WHERE tablename = relname AND qual LIKE '%paddock.all_tenants%')`,
    );
    expect(hidden).toEqual([]);
    stack.model.script(bash('echo 1 >/mnt/session/outputs/one'));
    await (await (await stack.tenant()).start('Make a file.')).ended();
    await stack.runner.stop();
    await stack.worker.stop();

    const folder = scratchDirectory();
    await followManual('back-up', folder, stack.environment);
    const { database, settings } = await restore(folder);
    // The gateway may note at any moment when a key was last used, or a provider's listing was read, and it deletes objects after the backup.
    const rowsOf = async ({ adminUrl }) =>
      JSON.parse(
        JSON.stringify(await contentsOf(adminUrl), (key, value) =>
          ['last_used_at', 'listing_due_at', 'reported', 'paused_until', 'storage_deletions'].includes(key)
            ? undefined
            : value,
        ),
      );
    expect(await rowsOf(database)).toEqual(await rowsOf(stack.database));
    expect(objectsIn(settings)).toContain(sha256(Buffer.from('1\n')));
    expect(objectsIn(settings).split('\n')).toEqual(expect.arrayContaining(objectsIn(stack.environment).split('\n')));
    expect(settings.PADDOCK_SECRET_KEY).toBe(stack.environment.PADDOCK_SECRET_KEY);
    await database.drop();
  });
});
