import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash, calls, eventually, hold, says, toolset, type TestTenant } from '#testing';
import { loseFolder } from '../checkpoints/stored.fixture.ts';
import { folderOf } from '../fixtures/faults.fixture.ts';
import { officialClient, useStack, useTenant } from '../fixtures/stack.fixture.ts';
import { turnOf } from '../network/network.fixture.ts';
import { fork, rewind } from '../undo/undo.fixture.ts';

const stack = useStack();
const shared = useTenant(stack, { policy: { default: 'allow' } });
const FOLDER = '/mnt/memory/team-notes';
const inFolder = (command: string) => bash(`cd ${FOLDER} && { ${command}; }`);
const DUMP = inFolder('grep -r "" . | sort');
const toldLast = () => JSON.stringify(stack.model.requests.at(-1).messages.slice(-2));
const notices = async (session) => (await session.events('notice')).map(({ message }) => message);

async function storeWith(memories: Record<string, string>, tenant: TestTenant = shared) {
  const { memoryStores: api } = officialClient(tenant.http);
  const { id } = await api.create({ name: 'Team Notes!' });
  const ids = {};
  for (const [path, content] of Object.entries(memories))
    ids[path] = (await api.memories.create(id, { path, content })).id;
  const resource = (access?: string) => ({ type: 'memory_store', memory_store_id: id, access });
  return {
    id,
    resource,
    session: (access?: string) => tenant.session({ resources: [resource(access)] }),
    set: (path: string, content: string) => api.memories.update(ids[path], { memory_store_id: id, content }),
    remove: (path: string) => api.memories.delete(ids[path], { memory_store_id: id }),
    versions: async (path?: string) =>
      (await api.memoryVersions.list(id, { view: 'full', memory_id: ids[path] })).data.toReversed(),
    async contents() {
      const all = {};
      for await (const { path, content } of api.memories.list(id, { view: 'full' })) all[path] = content;
      return all;
    },
  };
}

test('a folder and its store follow each other, through commands, file tools, remember and the API', async () => {
  const odd = '/-a b/it\'s $(ü) "*".md';
  const store = await storeWith({ '/a.md': 'one\n', '/old/b.md': 'two', [odd]: '\uFEFF%s\\n\r\n\n', '/empty': '' });
  const session = await store.session();
  const results = await turnOf(
    stack,
    session,
    inFolder('cat a.md old/b.md; echo more >> a.md; mkdir new; mv old/b.md new/; cp ./-a*/* copy'),
    calls('write', { file_path: `${FOLDER}/c.md`, content: 'walrus' }),
    calls('recall', { query: 'walrus' }),
    calls('remember', { path: '/d.md', text: 'four' }),
    calls('read', { file_path: `${FOLDER}/d.md` }),
  );
  expect(results).toMatchObject({
    0: expect.stringMatching(/^one\ntwo/),
    2: expect.stringContaining('/c.md'),
    4: '1\tfour',
  });
  expect(stack.model.requests[0].system).toContain(`Folder: ${FOLDER}, writable`);
  expect(await store.contents()).toEqual({
    '/a.md': 'one\nmore\n',
    '/new/b.md': 'two',
    '/c.md': 'walrus',
    '/d.md': 'four',
    '/empty': '',
    '/copy': '\uFEFF%s\\n\r\n\n',
    [odd]: '\uFEFF%s\\n\r\n\n',
  });
  expect((await store.versions('/a.md')).at(-1).created_by).toEqual({ type: 'session_actor', session_id: session.id });
  const { data } = await shared.http.call('listAudit', { query: { action: 'memory.saved', target_id: store.id } });
  expect(data.flatMap(({ details }) => details.changes)).toHaveLength(5);

  await store.set('/a.md', 'theirs');
  await store.remove(odd);
  expect(await turnOf(stack, session, inFolder('cat a.md; echo; ls'))).toEqual([
    'theirs\na.md\nc.md\ncopy\nd.md\nempty\nnew\nold\n',
  ]);
  expect(await notices(session)).toEqual([]);
});

test('a conflict keeps both texts, an edit beats a deletion, and the model is told', async () => {
  const store = await storeWith({ '/both': 'base', '/revived': 'base', '/kept': 'base' });
  const session = await store.session();
  const gate = hold();
  const edits = inFolder('printf ours > both; printf ours > revived; rm kept');
  stack.model.script(calls('glob', { pattern: '*', path: FOLDER }), [gate, edits], DUMP, says('Done.'));
  await session.send('Go.');
  await gate.reached;
  await Promise.all([store.set('/both', 'theirs'), store.remove('/revived'), store.set('/kept', 'theirs')]);
  gate.release();
  await session.ended();

  expect(await store.contents()).toEqual({ '/both': 'theirs', '/revived': 'ours', '/kept': 'theirs' });
  expect((await session.results())[2].text).toBe('./both:theirs\n./kept:theirs\n./revived:ours\n');
  const versions = await store.versions('/both');
  expect(versions.map(({ content }) => content)).toEqual(['base', 'theirs', 'ours', 'theirs']);
  expect(JSON.stringify(stack.model.requests[2].messages.at(-1))).toContain(versions[2].id);
  expect(await notices(session)).toEqual([expect.stringContaining('changed by someone else')]);
});

test('nothing is written through a read-only store, a read-only turn, or a policy that asks about remember', async () => {
  const attempt = inFolder('echo x >> a; touch b; rm a; cat a');
  const refused = /^(.*(Read-only file system|Permission denied)\n){3}one$/;
  const store = await storeWith({ '/a': 'one' });
  const reader = await store.session('read_only');
  expect(await turnOf(stack, reader, attempt)).toEqual([expect.stringMatching(refused)]);
  const planner = await shared.session({ resources: [store.resource()], paddock: { mode: 'read_only' } });
  expect(await turnOf(stack, planner, attempt)).toEqual([expect.stringMatching(refused)]);
  await store.set('/a', 'two');
  expect(await turnOf(stack, reader, DUMP)).toEqual(['./a:two\n']);
  expect(await store.versions()).toHaveLength(2);

  const rules = [{ name: 'memories', decision: 'ask', tool: 'remember' }];
  const careful = await storeWith({ '/a': 'one' }, await stack.tenant({ policy: { default: 'allow', rules } }));
  expect(await turnOf(stack, await careful.session(), attempt)).toEqual([expect.stringMatching(refused)]);
  expect(stack.model.requests.at(-1).system).toContain(`${FOLDER}, read-only`);
});

test('what cannot be a memory stays in the folder and is named once, and an emptied folder comes back', async () => {
  const store = await storeWith({ '/a': 'one', '/b': 'two' });
  const session = await store.session();
  await turnOf(stack, session, inFolder('rm a b'));
  expect(toldLast()).toContain('are put back');
  await turnOf(stack, session, bash('rm -rf /mnt/memory'));
  const odd = String.raw`head -c 102401 /dev/zero | tr '\0' x > a; printf '\xff' > binary; ln -s /etc/passwd link; mkfifo pipe; touch $'new\nline' $'\xff'`;
  const [, listing] = await turnOf(stack, session, inFolder(`${odd}; printf fine > c`), inFolder('wc -c < a; cat b'));
  expect(listing).toBe('102401\ntwo');
  expect(await store.contents()).toEqual({ '/a': 'one', '/b': 'two', '/c': 'fine' });
  expect((await notices(session)).filter((text) => text.includes('was not saved'))).toHaveLength(6);
});

test('a rewind, a fork and a lost disk bring an old copy up to date, and take nothing back from the store', async () => {
  const store = await storeWith({ '/a': 'one', '/gone': 'one' });
  const session = await store.session();
  await turnOf(stack, session, inFolder('printf two > a'));
  await turnOf(stack, session, inFolder('printf three > a; printf new > b; rm gone'));
  const [first, second] = (await session.events('turn.ended')).map(({ paddock }) => paddock.turn_id);
  const { length } = await store.versions();
  const now = ['./a:three\n./b:new\n'];

  expect(await turnOf(stack, await fork(session, { turn_id: first }), DUMP)).toEqual(now);
  const { not_undone } = await rewind(session, { turn_id: second });
  expect(not_undone.map(({ description }) => description).join()).toMatch(/"\/gone".*"\/a"/);
  expect(await turnOf(stack, session, DUMP)).toEqual(now);

  await stack.runner.kill();
  loseFolder(stack, shared, session);
  await stack.runner.start();
  expect(await turnOf(stack, session, DUMP)).toEqual(now);
  expect(await store.versions()).toHaveLength(length);
});

test('a conflict is saved once, though the worker is lost before it has put the folder right', async () => {
  const store = await storeWith({ '/a': 'base' });
  const session = await store.session();
  await turnOf(stack, session, bash('cp -r /mnt/memory/.synced /tmp/record'));
  const gate = hold();
  // The second command leaves the folder as such a worker does.
  const edits = [inFolder('printf ours > a'), inFolder('printf ours > a; cp /tmp/record/* ../.synced/')];
  stack.model.script(DUMP, [gate, edits[0]], edits[1], says('Done.'));
  await session.send('Go.');
  await gate.reached;
  await store.set('/a', 'theirs');
  gate.release();
  await session.ended();
  expect((await store.versions()).map(({ content }) => content)).toEqual(['base', 'theirs', 'ours', 'theirs']);
  expect(await session.events('memory.saved')).toHaveLength(1);
});

test('a checkpoint that was taken in the middle of a sync takes nothing back from the store', async () => {
  const store = await storeWith({ '/old': 'one', '/deleted': 'one' });
  const session = await store.session();
  // Such a checkpoint has the record from after the sync, and the files from before it.
  const tear = 'until [ -e /workspace/go ]; do sleep 0.05; done; printf one | tee old deleted; rm new /workspace/go';
  await turnOf(stack, session, inFolder(`printf two | tee old new; rm deleted; (${tear}) &>/dev/null & true`));
  const { length } = await store.versions();
  const go = join(folderOf(stack, shared, session), 'workspace/go');
  writeFileSync(go, '');
  await eventually(() => !existsSync(go));
  // Asking for the changes stores the files as they are.
  await shared.http.call('getDiff', { params: session.params });
  loseFolder(stack, shared, session);
  expect(await turnOf(stack, session, DUMP, DUMP)).toMatchObject({ 1: './new:two\n./old:two\n' });
  expect(await notices(session)).toContainEqual(expect.stringContaining('came back from a checkpoint without a file'));
  expect(await store.versions()).toHaveLength(length);
  await turnOf(stack, session, inFolder('printf one > old; rm new'));
  expect(await store.contents()).toEqual({ '/old': 'one' });
});

test("a child's changes reach the store, and then its parent's folder", async () => {
  const store = await storeWith({ '/a': 'one' });
  const agent = await shared.agent({ tools: toolset(), paddock: { tools: ['delegate'] } });
  const session = await shared.session({ agent, resources: [store.resource()] });
  const child = [inFolder('printf " two" >> a'), says('Added.')];
  const results = await turnOf(stack, session, DUMP, calls('delegate', { task: 'Add.' }), ...child, DUMP);
  expect(results).toMatchObject({ 0: './a:one\n', 2: './a:one two\n' });
});

test('a change is saved when its turn is interrupted, and when its worker is killed', async () => {
  const store = await storeWith({});
  const session = await store.session();
  stack.model.script(inFolder('printf one > a; sleep 600'));
  await session.send('Go.');
  await session.next('tool.waiting');
  await session.interrupt();
  await session.ended();
  expect(await store.contents()).toEqual({ '/a': 'one' });

  stack.model.script(inFolder('sleep 2; printf two > a'), says('Done.'));
  await session.send('Go.');
  await session.next('tool.waiting');
  await stack.worker.kill();
  await stack.expireLeases(stack.worker);
  await stack.worker.start();
  await session.ended();
  expect((await store.versions()).map(({ content }) => content)).toEqual(['one', 'two']);
});

test("a detached store's files go, and never reach another store at the same path", async () => {
  const { http } = shared;
  const [first, second, third] = [
    await storeWith({ '/a': 'one' }),
    await storeWith({ '/b': 'two' }),
    await storeWith({}),
  ];
  const session = await first.session();
  const { params } = session;
  await turnOf(stack, session, DUMP);
  const [{ id }] = (await http.call('listResources', { params })).data;
  await http.call('deleteResource', { params: { ...params, resource: id } });
  const attach = async (store) => (await http.call('addResource', { params, body: store.resource() })).mount_path;
  expect([await attach(second), await attach(third)]).toEqual([FOLDER, `${FOLDER}-2`]);
  expect(await turnOf(stack, session, DUMP)).toEqual(['./b:two\n']);
  expect(await second.contents()).toEqual({ '/b': 'two' });

  await http.call('archiveMemoryStore', { params: { id: second.id } });
  await http.call('deleteMemoryStore', { params: { id: third.id } });
  const [text] = await turnOf(stack, session, inFolder('touch c; cat b; ls ..'));
  expect(text).toMatch(/Read-only file system\ntwoteam-notes\n$/);
  expect(await notices(session)).toEqual([expect.stringContaining('its store was deleted')]);
});

test('a store that is too large is not copied, and a session that only talks gets no sandbox', async () => {
  const store = await storeWith({ '/a': 'walrus' });
  await stack.sql(
    `INSERT INTO memories (tenant_id, id, store_id, version_id, path, content, sha256, bytes, created_at, updated_at)
     SELECT $1, 'mem_' || n, $2, 'v', '/' || n, '', '', 0, now(), now() FROM generate_series(1, 2000) AS n`,
    [shared.id, store.id],
  );
  const session = await store.session();
  await turnOf(stack, session, calls('recall', { query: 'walrus' }), calls('remember', { path: '/b', text: 'two' }));
  expect(await stack.sql('SELECT has_files FROM sessions WHERE id = $1', [session.id])).toEqual([{ has_files: false }]);
  const results = await turnOf(stack, session, inFolder('printf three > c; ls'), calls('recall', { query: '/c' }));
  expect(results).toEqual(['c\n', expect.stringContaining('| three')]);
  expect(await notices(session)).toEqual([expect.stringContaining('more than 2000 memories')]);

  // A file that the store turns out to have gets the store's text, and can then be changed.
  await turnOf(stack, session, inFolder('printf ours > a'), inFolder('printf " too" >> a'));
  expect((await store.versions('/a')).map(({ content }) => content)).toEqual([
    'walrus',
    'ours',
    'walrus',
    'walrus too',
  ]);
});

test('a record that was tampered with reaches no other store, and a full store is copied whole', async () => {
  const [store, other] = [await storeWith({ '/a': 'one' }), await storeWith({ '/a': 'theirs' })];
  await stack.sql(
    `INSERT INTO memories (tenant_id, id, store_id, version_id, path, content, sha256, bytes, created_at, updated_at)
     SELECT $1, 'mem_full' || n, $2, 'v', '/' || n % 20 || '/' || n, 'x', encode(sha256('x'), 'hex'), 1, now(), now()
     FROM generate_series(1, 1999) AS n`,
    [shared.id, store.id],
  );
  const session = await shared.session({ resources: [store.resource(), other.resource('read_only')] });
  const record = `/mnt/memory/.synced/${store.id}.team-notes`;
  const forged = `cp ${record} /mnt/memory/.synced/${other.id}.team-notes; printf '%064d  ./../team-notes-2/a\\0junk\\0files\\0' 0 >> ${record}`;
  const count = inFolder('find . -type f | wc -l; cat ../team-notes-2/a');
  expect(await turnOf(stack, session, bash(forged), count)).toMatchObject({ 1: '2000\ntheirs' });
  expect(await turnOf(stack, session, count)).toEqual(['2000\ntheirs']);
  expect([await store.versions(), await other.versions()]).toMatchObject([[{}], [{}]]);
});

test('a change that a draining runner could not sync is saved from the next runner', async () => {
  const store = await storeWith({ '/a': 'one' });
  const session = await store.session();
  stack.model.script(inFolder('printf two > a; until [ -e /workspace/go ]; do sleep 0.05; done'), DUMP, says('Done.'));
  await session.send('Go.');
  await session.next('tool.waiting');
  const { runner } = stack;
  await stack.add('runner');
  const stopped = runner.stop();
  await eventually(async () => (await stack.sql('SELECT FROM runners WHERE draining')).length > 0);
  writeFileSync(join(folderOf(stack, shared, session), 'workspace/go'), '');
  await session.ended();
  await stopped;
  await runner.start();
  expect(await session.events('workspace.restored')).toHaveLength(1);
  expect((await session.results())[1].text).toBe('./a:two\n');
  expect(await store.contents()).toEqual({ '/a': 'two' });
});
