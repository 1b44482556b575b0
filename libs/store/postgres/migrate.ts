import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { SetupError } from '#settings';
import { connectToDatabase } from './diagnose.ts';

/** If the database user is exempt from row-level security, each transaction switches to this role, which is not. */
export const APP_ROLE = 'paddock_app';

// The lock and the ledger are Prisma's own, so `prisma migrate` and this agree about a database.
const LOCK = 72_707_369;
const LEDGER = `CREATE TABLE IF NOT EXISTS _prisma_migrations (
  id varchar(36) PRIMARY KEY,
  checksum varchar(64) NOT NULL,
  finished_at timestamptz,
  migration_name varchar(255) NOT NULL,
  logs text,
  rolled_back_at timestamptz,
  started_at timestamptz NOT NULL DEFAULT now(),
  applied_steps_count integer NOT NULL DEFAULT 0
)`;

const INSUFFICIENT_PRIVILEGE = '42501';
const NO_SCHEMA = '3F000';

interface Migration {
  name: string;
  sql: string;
  checksum: string;
}

/** Applies the pending migrations, each wholly or not at all, and returns their names. Any number may run at once. */
export async function migrate(databaseUrl: string, folder = packagedMigrations()): Promise<string[]> {
  const client = await connectToDatabase(databaseUrl);
  try {
    // Ending the connection releases the lock, and rolls back a migration that failed.
    await client.query('SELECT pg_advisory_lock($1)', [LOCK]);
    await client.query(LEDGER);
    const pending = await findPending(client, readMigrations(folder));
    for (const migration of pending) await apply(client, migration);
    await provideAppRole(client);
    return pending.map(({ name }) => name);
  } catch (error) {
    if (error instanceof pg.DatabaseError && (error.code === INSUFFICIENT_PRIVILEGE || error.code === NO_SCHEMA)) {
      throw new SetupError(
        `Cannot migrate "${client.database}" as "${client.user}": ${error.message}. ` +
          'DATABASE_URL must name the owner of the database and its tables.',
      );
    }
    throw error;
  } finally {
    await client.end();
  }
}

/** Searches upwards for the package's root, because this file is one folder deeper once it is built. */
function packagedMigrations(): string {
  let root = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(root, 'package.json')) && root !== dirname(root)) root = dirname(root);
  return join(root, 'prisma', 'migrations');
}

function readMigrations(folder: string): Migration[] {
  return readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) => (entry.isDirectory() ? [entry.name] : []))
    .sort()
    .map((name) => {
      const sql = readFileSync(join(folder, name, 'migration.sql'), 'utf8');
      return { name, sql, checksum: createHash('sha256').update(sql).digest('hex') };
    });
}

async function findPending(client: pg.Client, migrations: Migration[]): Promise<Migration[]> {
  const { rows: applied } = await client.query<{ name: string; checksum: string; finished: boolean }>(
    `SELECT migration_name AS name, checksum, finished_at IS NOT NULL AS finished
     FROM _prisma_migrations WHERE rolled_back_at IS NULL ORDER BY migration_name`,
  );
  for (const { name, checksum, finished } of applied) {
    const known = migrations.find((migration) => migration.name === name);
    if (!known) {
      throw new SetupError(
        `The database is from a newer release of Paddock: it has the migration ${name}, which this one does not ` +
          'know. Upgrade Paddock, or restore a backup from before the upgrade.',
      );
    }
    if (known.checksum !== checksum) {
      throw new SetupError(
        `The migration ${name} has changed since it was applied to this database. Restore its migration.sql, and ` +
          'put the change in a new migration.',
      );
    }
    if (!finished) {
      throw new SetupError(
        `Another tool left the migration ${name} half done. Settle it with \`prisma migrate resolve\`.`,
      );
    }
  }
  return migrations.filter((migration) => !applied.some(({ name }) => name === migration.name));
}

async function apply(client: pg.Client, { name, sql, checksum }: Migration): Promise<void> {
  await client.query('BEGIN');
  await client.query(sql).catch((error: unknown) => {
    if (error instanceof Error) error.message = `the migration ${name} failed: ${error.message}`;
    throw error;
  });
  await client.query(
    `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
     VALUES ($1, $2, $3, clock_timestamp(), 1)`,
    [randomUUID(), checksum, name],
  );
  await client.query('COMMIT');
}

async function provideAppRole(client: pg.Client): Promise<void> {
  const exempt = (role: string) =>
    client.query(`SELECT FROM pg_roles WHERE rolname = ${role} AND (rolsuper OR rolbypassrls)`);
  if (!(await exempt('current_user')).rowCount) return;

  await client.query(JOIN_APP_ROLE).catch((error: unknown) => {
    if (!(error instanceof pg.DatabaseError) || error.code !== INSUFFICIENT_PRIVILEGE) throw error;
    throw new SetupError(
      `The user "${client.user}" bypasses row-level security, so Paddock must act as the role ${APP_ROLE}, which ` +
        `that user cannot set up. As a superuser, run: ALTER ROLE "${client.user}" NOBYPASSRLS`,
    );
  });
  if ((await exempt(`'${APP_ROLE}'`)).rowCount) {
    throw new SetupError(
      `The role ${APP_ROLE} bypasses row-level security, which keeps tenants apart. ` +
        `Run: ALTER ROLE ${APP_ROLE} NOSUPERUSER NOBYPASSRLS`,
    );
  }
  await client.query(GRANT_TO_APP_ROLE);
}

// Roles belong to the whole server, but the advisory lock to one database, so another database's migration can create the
// role first.
const JOIN_APP_ROLE = `DO $$
DECLARE
  right_to_set text := CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END;
BEGIN
  IF to_regrole('${APP_ROLE}') IS NULL THEN
    BEGIN
      CREATE ROLE ${APP_ROLE} NOLOGIN;
    EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL;
    END;
  END IF;
  IF NOT pg_has_role('${APP_ROLE}', right_to_set) THEN
    BEGIN
      GRANT ${APP_ROLE} TO CURRENT_USER;
    EXCEPTION WHEN unique_violation THEN NULL;
    END;
  END IF;
END $$`;

// Only what is missing is granted: a GRANT rewrites the catalogue, and can collide with a vacuum of a busy table.
const GRANT_TO_APP_ROLE = `DO $$
DECLARE
  missing record;
BEGIN
  IF NOT has_schema_privilege('${APP_ROLE}', current_schema(), 'USAGE') THEN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO ${APP_ROLE}', current_schema());
  END IF;
  FOR missing IN
    SELECT c.oid::regclass AS relation, string_agg(privilege, ', ') AS privileges
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = current_schema()
    CROSS JOIN unnest(
      CASE c.relkind WHEN 'S' THEN '{USAGE,SELECT,UPDATE}'::text[] ELSE '{SELECT,INSERT,UPDATE,DELETE}' END
    ) AS privilege
    WHERE NOT CASE
      WHEN c.relkind = 'S' THEN has_sequence_privilege('${APP_ROLE}', c.oid, privilege)
      WHEN c.relkind IN ('r', 'p', 'v') THEN has_table_privilege('${APP_ROLE}', c.oid, privilege)
      ELSE true
    END
    GROUP BY c.oid
  LOOP
    EXECUTE format('GRANT %s ON %s TO ${APP_ROLE}', missing.privileges, missing.relation);
  END LOOP;
END $$`;
