import { createLogger, readSettings } from '#settings';
import { createDatabase } from '#testing';
import { Database } from './database.ts';
import { migrate } from './migrate.ts';

let created;
let database;
beforeAll(async () => {
  created = await createDatabase({ owner: 'plain' });
  await migrate(created.url);
  database = await Database.open(created.url, 60_000, createLogger('test', readSettings({})));
});
afterAll(async () => {
  await database.close();
  await created.drop();
});

test("work that outlives a failed transaction cannot run in the next one, which may be another tenant's", async () => {
  let failed;
  const failing = database.transact({ tenantId: 'first' }, async (tx) => {
    failed = tx;
    await tx.orm.tenant.count();
    throw new Error('Refused');
  });
  await expect(failing).rejects.toThrow('Refused');
  await database.transact({ tenantId: 'second' }, async () => {
    await expect(failed.query("SELECT current_setting('paddock.tenant')")).rejects.toThrow('outlived');
    expect(() => failed.orm).toThrow('outlived');
  });
});

test('a transaction that Postgres rolled back is never reported as committed', async () => {
  const swallowing = database.transact('all tenants', (tx) => tx.orm.$queryRaw`SELECT 1 / 0`.catch(() => 'fine'));
  await expect(swallowing).rejects.toThrow('rolled back');
});
