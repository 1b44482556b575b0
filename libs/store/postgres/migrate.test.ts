import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { SetupError } from '#settings';
import { createDatabase, createDatabaseOn, freePort, scratchDirectory, startPostgres } from '#testing';
import { APP_ROLE, migrate } from './migrate.ts';

const NOTES = { '1_notes': 'CREATE TABLE notes (id serial PRIMARY KEY, body text)' };
const TITLES = { '2_titles': 'ALTER TABLE notes ADD title text' };

function folderOf(migrations) {
  const folder = scratchDirectory();
  for (const [name, sql] of Object.entries(migrations)) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, 'migration.sql'), sql);
  }
  return folder;
}

async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return [await client.query(sql)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

async function refusal(migration) {
  const error = await migration.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  return error.message;
}

describe('with a plain owner', () => {
  let database;
  beforeEach(async () => {
    database = await createDatabase({ owner: 'plain' });
  });
  afterEach(() => database.drop());

  test("the project's own migrations are found and applied", async () => {
    const names = readdirSync('prisma/migrations').filter((name) => /^\d/.test(name));
    expect(names).not.toEqual([]);
    expect(await migrate(database.url)).toEqual(names);
    expect(await migrate(database.url)).toEqual([]);
  });

  test('servers that start together apply each migration once, in order', async () => {
    const folder = folderOf({ ...TITLES, ...NOTES });
    const applied = await Promise.all([1, 2, 3, 4].map(() => migrate(database.url, folder)));
    expect(applied.flat()).toEqual(['1_notes', '2_titles']);
  });

  test('a migration that fails leaves nothing behind, and runs again once mended', async () => {
    const broken = folderOf({ ...NOTES, '2_titles': `${TITLES['2_titles']}; SELECT 1 / 0` });
    await expect(migrate(database.url, broken)).rejects.toThrow('2_titles failed: division by zero');
    expect(await migrate(database.url, folderOf({ ...NOTES, ...TITLES }))).toEqual(['2_titles']);
  });

  test('a migration that changed after it was applied is refused', async () => {
    await migrate(database.url, folderOf(NOTES));
    const changed = folderOf({ '1_notes': 'CREATE TABLE notes ()', ...TITLES });
    expect(await refusal(migrate(database.url, changed))).toContain('1_notes has changed');
  });

  test('a database from a newer release is refused', async () => {
    await migrate(database.url, folderOf({ ...NOTES, ...TITLES }));
    expect(await refusal(migrate(database.url, folderOf(NOTES)))).toMatch(/newer release.*2_titles/);
  });

  test('a connection that fails is explained without the password', async () => {
    const wrongPassword = Object.assign(new URL(database.url), { password: 'hunter2' }).href;
    const nobodyThere = `postgres://user:hunter2@127.0.0.1:${await freePort()}/paddock`;
    for (const [url, cause] of [
      [wrongPassword, 'password authentication failed'],
      [nobodyThere, 'ECONNREFUSED'],
      ['postgres://user:hunter2#@127.0.0.1/paddock', 'Percent-encode'],
    ]) {
      const message = await refusal(migrate(url));
      expect(message).toContain(cause);
      expect(message).not.toContain('hunter2');
    }
  });
});

describe('on a server of its own, since roles are shared by all databases', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startPostgres();
  });
  afterAll(() => cluster.stop());

  const writeAsAppRole = (url) =>
    query(url, `SET ROLE ${APP_ROLE}; INSERT INTO notes (body) VALUES ('x'); DELETE FROM notes RETURNING current_user`);

  test('a plain owner creates no role; superusers who migrate at once share one, which can write', async () => {
    const folder = folderOf(NOTES);
    const role = () => query(cluster.url, `SELECT rolcanlogin FROM pg_roles WHERE rolname = '${APP_ROLE}'`);
    await migrate((await createDatabaseOn(cluster.url, { owner: 'plain' })).url, folder);
    expect(await role()).toEqual([]);

    const databases = await Promise.all([1, 2, 3].map(() => createDatabaseOn(cluster.url, { owner: 'superuser' })));
    await Promise.all(databases.map(({ url }) => migrate(url, folder)));
    expect(await role()).toEqual([{ rolcanlogin: false }]);
    for (const { url } of databases) expect(await writeAsAppRole(url)).toEqual([{ current_user: APP_ROLE }]);
  });

  test('an owner with BYPASSRLS takes on the role, or is told why it cannot', async () => {
    const { url } = await createDatabaseOn(cluster.url, { owner: 'plain' });
    const { username } = new URL(url);
    await migrate(cluster.url, folderOf({}));
    await query(cluster.url, `ALTER ROLE ${username} BYPASSRLS`);
    expect(await refusal(migrate(url, folderOf(NOTES)))).toContain('NOBYPASSRLS');

    await query(cluster.url, `GRANT ${APP_ROLE} TO ${username}`);
    await migrate(url, folderOf(NOTES));
    expect(await writeAsAppRole(url)).toEqual([{ current_user: APP_ROLE }]);
  });

  test('a database that is not UTF-8 is refused', async () => {
    await query(cluster.url, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    expect(await refusal(migrate(new URL('/latin', cluster.url).href))).toMatch(/LATIN1.*needs UTF8/);
  });
});
