import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { bash, eventually, says, scratchDirectory, silence } from '#testing';
import { folderOf } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { turnOf } from '../network/network.fixture.ts';
import { describing, loseFolder, objectsOf, rowsOf, run, storedBytes, storeOf } from './stored.fixture.ts';

const stack = useStack();

const lastEnd = async (session) => (await session.events('turn.ended')).at(-1);
const toldModel = () => JSON.stringify(stack.model.requests.at(-1).messages);

const ODD_TREE = String.raw`set -e
mkdir -p empty a/b/c locked ~/.cache /tmp/scratch /mnt/data; echo one > a/b/c/file; : > nothing
printf '\0\377' > $'caf\351 \n\\name'; echo x > 'a b'; echo '#!/bin/sh' > run; chmod 4751 run
ln -s /etc/passwd out; ln -s $'no\351where' dangling; ln -s a folder-link; ln a/b/c/file twin
head -c 3000000 /dev/urandom > random; head -c 2097152 /dev/zero >> random
truncate -s 300M sparse; echo middle | dd of=sparse bs=1 seek=100000000 conv=notrunc status=none
echo secret > locked/inner; chmod 0 locked/inner; chmod 500 locked; chown 1000:1000 'a b'; touch -d 1960-01-01 nothing
echo home > ~/.cache/x; echo tmp > /tmp/scratch/x; echo mnt > /mnt/data/x
echo '#!/bin/sh' > /usr/local/bin/mine; rm /usr/bin/yes; echo setting > /etc/mine; rm -r /usr/share/misc; mkdir /usr/share/misc
echo made`;
const SYSTEM = 'cat /usr/local/bin/mine /etc/mine; ls -A /usr/share/misc /usr/bin/yes';

test('a session whose folder is lost gets back all that it had, and nobody is alarmed', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  expect(await run(stack, session, `(${ODD_TREE})`)).toBe('made\n');
  const look = `${describing('/workspace ~ /tmp /mnt')}; ${SYSTEM}; du -k sparse | awk '$1 < 100 { print "still sparse" }'`;
  const before = await run(stack, session, look);
  expect(before).toMatch(/twin f 644 .* 2 4 [^]*setting[^]*No such file[^]*still sparse/);
  expect(storedBytes(stack, tenant)).toBeLessThan(3_300_000);

  loseFolder(stack, tenant, session);
  expect(await run(stack, session, look)).toBe(before);
  expect(await session.events('workspace.restored')).toMatchObject([{ message: null, lost_tool_use_ids: [] }]);
  expect(await lastEnd(session)).toMatchObject({ checkpoint_id: null });
  expect(toldModel()).not.toContain('lost');
});

test('only a turn that changes something has a checkpoint, and storage grows by the change', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await turnOf(stack, session);
  await run(stack, session, 'ls');
  expect(objectsOf(stack, tenant)).toEqual([]);
  expect((await tenant.http.call('listCheckpoints', { params: session.params })).data).toEqual([]);

  await run(
    stack,
    session,
    'mkdir deps; head -c 8000000 /dev/urandom | split -b 4000 -a 3 - deps/; head -c 5000000 /dev/urandom > big',
  );
  let stored = storedBytes(stack, tenant);
  expect(stored).toBeGreaterThan(13_000_000);
  for (const [command, most] of [
    ['echo line >> deps/bcd', 30_000],
    ['mv deps moved; cp big copy', 200_000],
    ['echo line >> big', 1_100_000],
  ]) {
    await run(stack, session, command);
    expect(storedBytes(stack, tenant) - stored).toBeLessThan(most);
    stored = storedBytes(stack, tenant);
  }
  await run(stack, session, 'touch passing; rm passing');
  const named = (await session.events('turn.ended')).map(({ checkpoint_id }) => checkpoint_id);
  const ids = (await rowsOf(stack, session)).filter(({ reason }) => reason === 'turn').map(({ id }) => id);
  expect(ids).toHaveLength(4);
  expect(named).toEqual([null, null, ...ids, null]);

  await tenant.http.call('deleteSession', { params: session.params });
  await eventually(() => objectsOf(stack, tenant).length === 0);
  expect(await stack.sql('SELECT bytes::int FROM checkpoint_totals WHERE tenant_id = $1', [tenant.id])).toEqual([
    { bytes: 0 },
  ]);
});

test('what is left of a mostly deleted block is stored again, and old checkpoints go when they take too much', async () => {
  const tenant = await stack.tenant({ quotas: { workspaces_mb: 50 } });
  const session = await tenant.session();
  await run(stack, session, 'echo first > kept0');
  for (const turn of [1, 2, 3, 4, 5])
    await run(stack, session, `head -c 3000000 /dev/urandom > build; echo ${turn} > kept${turn}`);
  await eventually(() => storedBytes(stack, tenant) < 9_500_000);
  expect((await rowsOf(stack, session)).map(({ status }) => status)).toEqual([
    'stored',
    'thinned',
    'thinned',
    'thinned',
    'stored',
    'stored',
  ]);
  loseFolder(stack, tenant, session);
  expect(await run(stack, session, 'cat kept*')).toBe('first\n1\n2\n3\n4\n5\n');
});

test('files are stored while a turn waits for a person, and a loss names the calls that came later', async () => {
  const policy = { default: 'allow', rules: [{ name: 'waits', decision: 'ask', command: 'uname' }] };
  const tenant = await stack.tenant({ policy });
  const session = await tenant.session();
  const lose = () => (loseFolder(stack, tenant, session), says('All done.'));
  stack.model.script(bash('echo 1 > early'), bash('uname'), bash('echo 2 > late'));
  await session.send('Go.');
  const approval = await session.approval();
  await eventually(async () => (await rowsOf(stack, session)).length === 1);
  const replies = [lose, () => bash('ls'), () => says('Done.')];
  stack.model.respond(() => replies.shift()());
  await session.decide(approval, 'allow');

  // The model had given its answer, but the turn does not end on work that is gone.
  expect(await session.ended()).toMatchObject({ outcome: 'completed', checkpoint_id: expect.any(String) });
  expect((await session.results()).at(-1).text).toBe('early\n');
  const [{ lost_tool_use_ids: lost, message }] = await session.events('workspace.restored');
  expect(lost).toEqual((await session.events('agent.tool_use')).slice(1, 3).map(({ id }) => id));
  expect(message).toContain('bash "echo 2 > late"');
  expect(await session.events('notice')).toMatchObject([{ code: 'workspace_lost', message }]);
  expect(toldModel()).toContain('echo 2 > late\\". Look at the files');
});

test.each([
  [
    'damaged',
    (path) =>
      writeFileSync(
        path,
        readFileSync(path).map((byte, at) => (at === 100 ? ~byte : byte)),
      ),
  ],
  ['missing', (path) => rmSync(path)],
])('a %s object is reported, and nothing runs until it is back', async (word, spoil) => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await run(stack, session, 'seq 1000 > numbers');
  await run(stack, session, 'echo more > other');
  const [object] = objectsOf(stack, tenant);
  const bytes = readFileSync(object);
  spoil(object);
  loseFolder(stack, tenant, session);

  expect(await run(stack, session, 'ls')).toMatch(new RegExp(`did not start.*checkpoint is damaged.* is ${word}`));
  expect((await session.events('notice')).at(-1).code).toBe('workspace_out_of_reach');
  writeFileSync(object, bytes);
  expect(await run(stack, session, 'wc -l < numbers; cat other')).toBe('1000\nmore\n');
});

test('a checkpoint that cannot be stored is reported, and stored once it can be', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await run(stack, session, 'echo 1 > file');
  const [staging, aside] = [join(storeOf(stack), 'tmp'), join(storeOf(stack), 'aside')];
  renameSync(staging, aside);
  try {
    await run(stack, session, 'echo 2 > file');
    expect(await lastEnd(session)).toMatchObject({ outcome: 'completed', checkpoint_id: null });
    expect(await session.events('notice')).toMatchObject([
      { code: 'checkpoint_failed', message: expect.stringContaining('storage') },
    ]);
  } finally {
    renameSync(aside, staging);
  }
  await eventually(async () => (await rowsOf(stack, session)).length === 3);
  expect((await rowsOf(stack, session)).map(({ reason, status }) => `${reason} ${status}`)).toEqual([
    'turn stored',
    'turn failed',
    'turn stored',
  ]);
  loseFolder(stack, tenant, session);
  expect(await session.file('file')).toBe('2\n');
  expect(await session.events('workspace.restored')).toMatchObject([{ message: null }]);
});

test('a job that keeps swapping a folder for a link gets nothing of the host stored', async () => {
  const outside = join(scratchDirectory(), 'outside');
  mkdirSync(outside);
  for (let file = 0; file < 50; file++) writeFileSync(join(outside, String(file)), 'of the host');
  const tenant = await stack.tenant();
  const session = await tenant.session();
  const swap = `while :; do touch real/*; mv real d; sleep 0.003; mv d real; ln -s ${outside} d; sleep 0.003; rm d; done`;
  await run(stack, session, `mkdir real; for n in {0..49}; do echo own > real/$n; done; (${swap}) >/dev/null 2>&1 &`);
  for (let turn = 0; turn < 8; turn++) await turnOf(stack, session);
  const stored = objectsOf(stack, tenant).flatMap((path) =>
    existsSync(path) ? String(gunzipSync(readFileSync(path))) : [],
  );
  expect(stored.length).toBeGreaterThan(4);
  expect(stored.join()).toContain('own\n');
  expect(stored.join()).not.toContain('of the host');
  expect(await session.events('notice')).toEqual([]);
  await tenant.http.call('deleteSession', { params: session.params });
  await eventually(() => !existsSync(folderOf(stack, tenant, session)));
});

test('a turn that is interrupted while its files are away says that it was not stored', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  stack.model.script(bash('echo 1 > file'), silence());
  await session.send('Go.');
  await eventually(() => stack.model.requests.length === 2);
  await stack.sql('UPDATE sessions SET files_version = files_version + 1 WHERE id = $1', [session.id]);
  await session.interrupt();
  expect(await session.ended()).toMatchObject({ outcome: 'interrupted', checkpoint_id: null });
  expect(await session.events('notice')).toMatchObject([{ code: 'checkpoint_failed' }]);
});
