import pg from 'pg';
import { createDatabase, eventually } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { Backlog } from './backlog.cross-tenant.ts';

const FILL = `
  ALTER TABLE sessions SET (autovacuum_enabled = off);
  INSERT INTO tenants (id, name) SELECT n, n FROM generate_series(1, 1000) n;
  INSERT INTO environments (tenant_id, id, name, networking, metadata, updated_at)
  SELECT n, 'e', 'E', '{}', '{}', now() FROM generate_series(1, 1000) n;
  INSERT INTO sessions (tenant_id, id, agent_id, agent_version, agent, environment_id, metadata, mode, unattended, is_run, spend)
  SELECT n % 1000 + 1, n, 'a', 1, '{}', 'e', '{}', 'default', false, false, '{}' FROM generate_series(1, 10000) n`;

const ROWS_READ = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS rows FROM pg_class WHERE relname ~ '^(sessions|tenants)'`;

let made, admin, database;

beforeEach(async () => {
  made = await createDatabase({ owner: 'plain' });
  await migrate(made.url);
  admin = new pg.Client(made.adminUrl);
  await admin.connect();
  await admin.query(FILL);
  database = await Database.open(made.url, 60_000, { warn() {} });
});

afterEach(async () => {
  await Promise.all([database.close(), admin.end()]);
  await made.drop();
});

/** Resolves to the sessions that a sweep finds, and the rows and index entries that it reads. */
async function sweep() {
  let read;
  const query = (scope, text, values) =>
    database.transact(scope, async (tx) => {
      const [before] = await tx.query(ROWS_READ);
      const rows = await tx.query(text, values);
      const [after] = await tx.query(ROWS_READ);
      read = after.rows - before.rows;
      return rows;
    });
  const { sessions } = await new Backlog({ database: { query } }).enqueue('default', () => 0);
  return { sessions, read };
}

test('a sweep reads the sessions that are due and their tenants, and no others', async () => {
  await admin.query('UPDATE sessions SET due_at = now() WHERE id::int <= 10; ANALYZE');
  const { sessions, read } = await sweep();
  expect(sessions).toBe(10);
  expect(read).toBeLessThan(50);
});

test('only one sweep reads the sessions that are no longer due, though no vacuum has run', async () => {
  await admin.query("UPDATE sessions SET due_at = now() WHERE id LIKE '%11'; ANALYZE");
  await admin.query('UPDATE sessions SET due_at = NULL WHERE due_at IS NOT NULL');
  expect(await sweep()).toEqual({ sessions: 0, read: 100 });
  await eventually(async () => (await sweep()).read === 0);
});
