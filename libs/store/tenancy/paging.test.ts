import pg from 'pg';
import { api } from '#protocol';
import { createDatabase } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { tenantTx } from '../tenant-tx.ts';
import { writeCursor } from './paging.ts';

const ROWS = 5000;
const LIMIT = 100;
const ID = "'a_' || lpad(n::text, 26, '0')";
const middle = writeCursor(`a_${String(ROWS / 2).padStart(26, '0')}`);

let made, database, admin;
beforeAll(async () => {
  made = await createDatabase({ owner: 'plain' });
  await migrate(made.url);
  database = await Database.open(made.url, 60_000, { warn() {} });
  admin = new pg.Client(made.adminUrl);
  await admin.connect();
  // The rows need no session or tenant to belong to.
  await admin.query('SET session_replication_role = replica');
});
afterAll(async () => {
  await Promise.all([database.close(), admin.end()]);
  await made.drop();
});

/** Fills a table out of order, with `given` in those columns and a blank in any other that needs a value. */
async function fill(table, given) {
  const { rows } = await admin.query(
    `SELECT column_name AS name, data_type AS type FROM information_schema.columns
     WHERE table_name = $1 AND is_nullable = 'NO' AND column_default IS NULL`,
    [table],
  );
  const blank = (type) => (type.startsWith('json') ? "'{}'" : type.startsWith('time') ? 'now()' : "'0'");
  const values = { ...Object.fromEntries(rows.map(({ name, type }) => [name, blank(type)])), id: ID, ...given };
  await admin.query(`INSERT INTO ${table} (${Object.keys(values).join()})
    SELECT ${Object.values(values).join()} FROM generate_series(1, ${ROWS}) n ORDER BY md5(n::text)`);
  await admin.query(`ANALYZE ${table}`);
}

const EVENT = { seq: 'n', body: "json_build_object('paddock', json_build_object('seq', n))" };

test.each([
  ['events', 'listEvents', EVENT, writeCursor(ROWS / 2), (tx, query) => tx.events.list('0', query)],
  ['audit_entries', 'listAudit', {}, middle, (tx, query) => tx.audit.list(query)],
  ['files', 'listFiles', { sha256: "''" }, middle, (tx, query) => tx.files.list(query)],
  ['turns', 'listTurns', {}, middle, (tx, query) => tx.sessions.turns({ id: '0' }, query)],
  ['jobs', 'listJobs', {}, middle, (tx, query) => tx.jobs.list('0', query)],
])('a page of %s reads that page, and not all that follow it', async (table, route, columns, cursor, list) => {
  await fill(table, columns);
  // From its sixth use on, a prepared statement may get a plan that ignores its values.
  for (const page of [undefined, ...Array(7).fill(cursor)]) {
    await database.transact({ tenantId: '0' }, async (tx) => {
      const text = `SELECT (seq_tup_read + coalesce(idx_tup_fetch, 0))::int AS rows FROM pg_stat_xact_user_tables WHERE relname = $1`;
      const read = async () => (await tx.query(text, [table]))[0].rows;
      const before = await read();
      const tenant = tenantTx({ tenantId: '0', tx });
      tenant.readByIndex();
      expect((await list(tenant, api[route].query.parse({ limit: LIMIT, page }))).data).toHaveLength(LIMIT);
      expect((await read()) - before).toBeLessThan(2 * LIMIT);
    });
  }
});
