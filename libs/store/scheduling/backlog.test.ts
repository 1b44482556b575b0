import pg from 'pg';
import { createDatabase } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { Backlog } from './backlog.cross-tenant.ts';

const FILL = `
  INSERT INTO tenants (id, name) SELECT n, n FROM generate_series(1, 1000) n;
  INSERT INTO environments (tenant_id, id, name, networking, metadata, updated_at)
  SELECT n, 'e', 'E', '{}', '{}', now() FROM generate_series(1, 1000) n;
  INSERT INTO sessions (tenant_id, id, agent_id, agent_version, agent, environment_id, metadata, mode, unattended, is_run, spend, due_at)
  SELECT n % 1000 + 1, n, 'a', 1, '{}', 'e', '{}', 'default', false, false, '{}', CASE WHEN n <= 10 THEN now() END
  FROM generate_series(1, 10000) n;
  ANALYZE`;

const ROWS_READ = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS rows FROM pg_class WHERE relname ~ '^(sessions|tenants)'`;

test('a sweep reads the sessions that are due and their tenants, and no others', async () => {
  const made = await createDatabase({ owner: 'plain' });
  await migrate(made.url);
  const admin = new pg.Client(made.adminUrl);
  await admin.connect();
  const database = await Database.open(made.url, 60_000, { warn() {} });
  try {
    await admin.query(FILL);
    const read = [];
    const query = (scope, text, values) =>
      database.transact(scope, async (tx) => {
        const [before] = await tx.query(ROWS_READ);
        const rows = await tx.query(text, values);
        const [after] = await tx.query(ROWS_READ);
        read.push(after.rows - before.rows);
        return rows;
      });
    const backlog = new Backlog({ database: { query } });
    expect(await backlog.enqueue('default', () => 0)).toMatchObject({ sessions: 10 });
    expect(read[0]).toBeGreaterThan(0);
    expect(read[0]).toBeLessThan(50);
  } finally {
    await Promise.all([database.close(), admin.end()]);
    await made.drop();
  }
});
