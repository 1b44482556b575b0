import pg from 'pg';
import { createDatabase } from '#testing';
import { Database } from '../postgres/database.ts';
import { migrate } from '../postgres/migrate.ts';
import { AllProviders } from './cross-tenant.ts';

test('a claim takes one provider, even when Postgres expects the table to be nearly empty', async () => {
  const made = await createDatabase({ owner: 'plain' });
  await migrate(made.url);
  const admin = new pg.Client(made.adminUrl);
  await admin.connect();
  const add = (from, to) =>
    admin.query(`INSERT INTO providers (tenant_id, id, name, type, base_url, models, listing_due_at, updated_at)
      SELECT 'operator', n, n, 'openai', '', '[]', 'epoch', now() FROM generate_series(${from}, ${to}) n`);
  await add(1, 1);
  await admin.query('ANALYZE');
  await add(2, 18);
  const database = await Database.open(made.url, 60_000, { warn() {} });
  try {
    const providers = new AllProviders({ database });
    const claimed = new Set();
    for (let due; (due = await providers.claimListing([], 60_000));) claimed.add(due.id);
    expect(claimed.size).toBe(18);
  } finally {
    await Promise.all([database.close(), admin.end()]);
    await made.drop();
  }
});
