import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import pg from 'pg';
import { createDatabase } from '../../libs/testing/services/index.ts';

// The engine is WebAssembly that rejects objects made in Jest's realm, so it runs in a process of its own.
async function schemaDifference(...args) {
  const script = `
    import { schemaDifference } from './scripts/checks/schema-difference.js';
    process.stdout.write(await schemaDifference(...JSON.parse(process.argv[1])));`;
  const command = ['--input-type=module', '--eval', script, JSON.stringify(args)];
  return (await promisify(execFile)(process.execPath, command, { env: {} })).stdout;
}

const schema = (extra = '') => [
  {
    path: 'main.prisma',
    content: `
      datasource db {
        provider = "postgresql"
      }
      enum Colour {
        red
        green
      }
      model Note {
        id     String   @id
        tenant String
        colour Colour   @default(red)
        tags   String[]
        body   Json
        rank   Int?
        ${extra}
        @@index([tenant, rank])
      }`,
  },
];

let database;
let client;

beforeAll(async () => {
  database = await createDatabase({ owner: 'plain' });
  client = new pg.Client(database.url);
  await client.connect();
  await client.query(await schemaDifference(database.url, schema()));
});

afterAll(async () => {
  await client.end();
  await database.drop();
});

test('hand-written policies, triggers, functions, checks, sequences and partial indexes are not drift', async () => {
  await client.query(`
    ALTER TABLE "Note" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, ADD CHECK (rank > 0);
    CREATE POLICY own ON "Note" USING (tenant = current_setting('app.tenant'));
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
    CREATE TRIGGER fixed BEFORE UPDATE ON "Note" FOR EACH ROW EXECUTE FUNCTION refuse();
    CREATE SEQUENCE uids;
    CREATE INDEX ranked ON "Note" (rank) WHERE rank IS NOT NULL;
    CREATE UNIQUE INDEX one_green ON "Note" (tenant) WHERE colour = 'green'`);
  expect(await schemaDifference(database.url, schema())).toBe('');
});

test('a field that no migration adds is drift', async () => {
  expect(await schemaDifference(database.url, schema('title String?'))).toMatch(/ADD COLUMN\s+"title" TEXT/);
});

test('an index that the schema lacks is drift', async () => {
  await client.query('CREATE INDEX stray ON "Note" (colour)');
  expect(await schemaDifference(database.url, schema())).toContain('DROP INDEX "stray"');
  await client.query('DROP INDEX stray');
});
