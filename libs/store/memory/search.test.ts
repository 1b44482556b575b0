import pg from 'pg';
import { createDatabase } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { Memories } from './memories.ts';
import { MemoryIndex } from './search.ts';
import { MemoryStores } from './stores.ts';

const AUTHOR = { type: 'session_actor', session_id: 's' };
const FILLERS = 3000;

describe.each(['plain', 'superuser'])('with a %s database user', (owner) => {
  let made, database, admin, storeId;
  const as = (tenantId, work) => database.transact({ tenantId }, (tx) => work({ tenantId, tx, bus: { publish() {} } }));
  const write = (work) =>
    as('mine', async (scope) => work(new Memories(scope), await new MemoryStores(scope).lock(storeId)));
  const add = (path, content) =>
    write((memories, store) => memories.create(store, { path, content }, AUTHOR, Infinity));
  const search = (scope, query) => new MemoryIndex(scope).search([storeId], query, { matches: 5, excerptChars: 60 });
  const paths = async (query) => (await as('mine', (scope) => search(scope, query))).map(({ path }) => path);

  beforeAll(async () => {
    made = await createDatabase({ owner });
    await migrate(made.url);
    database = await Database.open(made.url, 60_000, { warn() {} });
    admin = new pg.Client(made.adminUrl);
    await admin.connect();
    await admin.query("INSERT INTO tenants (id, name) VALUES ('mine', 'Mine'), ('theirs', 'Theirs')");
    storeId = (
      await as('mine', (scope) => new MemoryStores(scope).create({ name: 'S', description: '', metadata: {} }))
    ).id;
    await add('/oldest', 'Apples and pears.');
    await add('/rare', 'A quince.');
    await admin.query(
      `INSERT INTO memories (tenant_id, id, store_id, version_id, path, content, sha256, bytes, created_at, updated_at)
       SELECT 'mine', n, $1, n, '/' || n, (ARRAY['apple', 'pear'])[n % 2 + 1], '', 0, now(), now() FROM generate_series(1, $2) n`,
      [storeId, FILLERS],
    );
  });
  afterAll(async () => {
    await Promise.all([database.close(), admin.end()]);
    await made.drop();
  });

  test('a search reads the index under row-level security, and not the store', async () => {
    const read = (tx) =>
      tx.query(`SELECT pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid) AS rows,
        row_security_active(oid) AS secured FROM pg_class WHERE relname LIKE 'memor%' ORDER BY relname`);
    const total = (rows) => rows.reduce((sum, row) => sum + Number(row.rows), 0);
    await as('mine', async (scope) => {
      const before = total(await read(scope.tx));
      expect(await search(scope, 'quinces')).toMatchObject([{ path: '/rare', excerpt: 'A quince.', whole: true }]);
      const after = await read(scope.tx);
      expect(after.filter(({ secured }) => secured)).toHaveLength(4);
      expect(total(after) - before).toBeGreaterThan(0);
      expect(total(after) - before).toBeLessThan(30);
    });
  });

  test("another tenant finds nothing, even with the store's id and its owner's", async () => {
    expect(await as('theirs', (scope) => search({ ...scope, tenantId: 'mine' }, 'quince'))).toEqual([]);
    expect(await as('theirs', ({ tx }) => tx.query('SELECT FROM memory_terms'))).toEqual([]);
  });

  if (owner === 'superuser') return;

  test('a rare word outranks a common one, and a memory with every word is found however old it is', async () => {
    expect((await paths('apple quince'))[0]).toBe('/rare');
    expect((await paths('where are the pears and the apples?'))[0]).toBe('/oldest');
  });

  test('among common words, the newest memories that have them all are found, wherever a batch ends', async () => {
    // Fig and kiwi alternate, so a batch of 1,000 ends near 400. Plum is the commonest, and is looked up last.
    const complete = [403, 402, 401, 400, 399, 398, 397, 396, 395, 394, 2, 1];
    await admin.query(
      `INSERT INTO memories (tenant_id, id, store_id, version_id, path, content, sha256, bytes, created_at, updated_at)
       SELECT 'mine', 'f' || n, $1, n, '/f' || n, CASE WHEN n = ANY($2) THEN 'fig kiwi plum' WHEN n BETWEEN 3 AND 40 THEN 'fig kiwi'
         ELSE (ARRAY['fig plum', 'kiwi plum'])[n % 2 + 1] END, '', 0, now(), to_timestamp(n) FROM generate_series(1, 2400) n`,
      [storeId, complete],
    );
    for (const matches of [3, complete.length]) {
      const found = await as('mine', (scope) =>
        new MemoryIndex(scope).search([storeId], 'plum kiwi fig', { matches, excerptChars: 60 }),
      );
      expect(found.map(({ path }) => path)).toEqual(complete.slice(0, matches).map((n) => `/f${n}`));
    }
  });

  test('words are found inside paths, names and tags, and no query is syntax', async () => {
    await add('/ops/runbook.md', "<b-tag>See src/billing_v2.ts on db.example.com, 10.0.0.7, v1.25. It's 東京 time.");
    for (const query of ['runbook', 'billing', 'example', '10.0.0.7', 'tag', '東京', "billing' & !(\\ :* |"])
      expect([query, await paths(query)]).toEqual([query, ['/ops/runbook.md']]);
    for (const query of ['the', '!', 'md', '10.0.0.8', 'x'.repeat(1000)])
      expect([query, await paths(query)]).toEqual([query, []]);
  });

  test('the index follows each change, and an excerpt shows the match', async () => {
    const filler = 'Filler here. '.repeat(50);
    const first = await add('/fruit', 'mango lychee');
    const text = { path: '/orchard', content: `${filler}The cherries policy, lychee. ${filler}` };
    const second = await write((memories, store) => memories.update(store, first, text, AUTHOR));
    expect([await paths('mango fruit'), await paths('lychee')]).toEqual([[], ['/orchard']]);
    expect(await as('mine', (scope) => search(scope, 'policies'))).toMatchObject([
      { excerpt: expect.stringContaining('cherries policy'), whole: false },
    ]);
    await write((memories, store) => memories.delete(store, second, AUTHOR));
    expect((await admin.query("SELECT FROM memory_terms WHERE term IN ('mango', 'lyche', 'orchard')")).rowCount).toBe(
      0,
    );
  });

  test('a full store takes no more', async () => {
    await expect(
      write((memories, store) => memories.create(store, { path: '/more', content: '' }, AUTHOR, 2)),
    ).rejects.toThrow('PADDOCK_MAX_STORE_MEMORIES');
  });
});
