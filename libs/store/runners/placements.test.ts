import pg from 'pg';
import { createDatabase } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { Placements } from './placements.ts';

const FILL = `
  INSERT INTO tenants (id, name) VALUES ('mine', 'Mine');
  INSERT INTO environments (tenant_id, id, name, networking, metadata, updated_at) VALUES ('mine', 'e', 'E', '{}', '{}', now());
  INSERT INTO sessions (tenant_id, id, agent_id, agent_version, agent, environment_id, metadata, mode, unattended, is_run, spend, lineage)
  SELECT 'mine', n, 'a', 1, '{}', 'e', '{}', 'default', false, false, '{}', CASE n WHEN 998 THEN '{"rootId": "999"}'::jsonb END
  FROM generate_series(1, 2000) n;
  ANALYZE sessions`;

const ROWS_READ = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS rows FROM pg_class WHERE relname LIKE 'sessions%'`;

test("a placement is read without the tenant's other sessions, under row-level security", async () => {
  const made = await createDatabase({ owner: 'plain' });
  await migrate(made.url);
  const admin = new pg.Client(made.adminUrl);
  await admin.connect();
  const database = await Database.open(made.url, 60_000, { warn() {} });
  try {
    await admin.query(FILL);
    await database.transact({ tenantId: 'mine' }, async (tx) => {
      const placements = new Placements({ tenantId: 'mine', tx });
      const [before] = await tx.query(ROWS_READ);
      expect([await placements.of('998'), await placements.of('999')]).toMatchObject([
        { rootId: '999' },
        { rootId: '999' },
      ]);
      const [after] = await tx.query(ROWS_READ);
      expect(after.rows - before.rows).toBeGreaterThan(0);
      expect(after.rows - before.rows).toBeLessThan(20);
    });
  } finally {
    await Promise.all([database.close(), admin.end()]);
    await made.drop();
  }
});
