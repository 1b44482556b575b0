// `migration.js NAME` writes the next migration; `migration.js --check` fails if one is needed.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from './toolchain/compile.js';
import { fail, root } from './toolchain/project.js';
import { schemaDifference } from './checks/schema-difference.js';

const [name = ''] = process.argv.slice(2);
if (name !== '--check' && !/^[a-z][a-z0-9_]*$/.test(name)) {
  fail('Name the migration in lower case, with underscores: npm run migration -- add_webhooks');
}

const migrations = join(root, 'prisma/migrations');
mkdirSync(migrations, { recursive: true });
const sql = await missingSql();

if (name === '--check') {
  if (sql) fail(`The migrations and prisma/schema differ. \`npm run migration -- NAME\` would write:\n\n${sql}`);
  console.log('The migrations match the schema.');
} else {
  const last = Math.max(0, ...readdirSync(migrations).map((folder) => Number.parseInt(folder) || 0));
  const folder = `${String(last + 1).padStart(4, '0')}_${name}`;
  mkdirSync(join(migrations, folder));
  writeFileSync(join(migrations, folder, 'migration.sql'), sql);
  console.log(`Wrote prisma/migrations/${folder}/migration.sql${sql ? '' : ', empty: the schema has not changed'}.`);
}

async function missingSql() {
  build();
  const { createDatabaseOn, startPostgres } = await import('../dist/libs/testing/services/postgres.js');
  const { migrate } = await import('../dist/libs/store/postgres/migrate.js');
  const cluster = await startPostgres();
  try {
    const { url } = await createDatabaseOn(cluster.url, { owner: 'plain' });
    await migrate(url);
    return await schemaDifference(url);
  } finally {
    await cluster.stop();
  }
}
