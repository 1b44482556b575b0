import { existsSync, rmSync } from 'node:fs';
import { SetupError, type Settings } from '#settings';
import { maintain, migrate, type Maintenance } from '#store';
import { hasDatabase } from './directory.ts';
import { keysPath } from './keys.ts';
import { privatePostgres, unpackedNote } from './private-postgres.ts';

export const wasUnpacked = ({ DATABASE_URL, PADDOCK_DATA_DIR }: Settings): boolean =>
  !DATABASE_URL && existsSync(unpackedNote(PADDOCK_DATA_DIR));

/** Adds the keys file that `paddock start` would give its servers. */
export function withKeysFile(settings: Settings): Settings {
  const path = keysPath(settings.PADDOCK_DATA_DIR);
  return settings.PADDOCK_KEYS_FILE || !existsSync(path) ? settings : { ...settings, PADDOCK_KEYS_FILE: path };
}

/** Calls `work` with DATABASE_URL, or else with the private Postgres, which it starts and stops if need be. */
export async function withDatabase<T>(settings: Settings, work: (url: string) => Promise<T>): Promise<T> {
  const { DATABASE_URL, PADDOCK_DATA_DIR } = settings;
  if (DATABASE_URL) return work(DATABASE_URL);
  if (!hasDatabase(settings)) {
    throw new SetupError(`There is no database in ${PADDOCK_DATA_DIR}. Set DATABASE_URL or PADDOCK_DATA_DIR.`);
  }
  const postgres = privatePostgres(PADDOCK_DATA_DIR);
  const { runningUrl } = postgres;
  if (runningUrl) return work(runningUrl);
  await postgres.start();
  return work(postgres.url).finally(() => postgres.stop());
}

/** Migrates the database, as a server would, and then calls `work`. */
export function maintainDatabase<T>(settings: Settings, work: (database: Maintenance) => Promise<T>): Promise<T> {
  return withDatabase(settings, async (url) => {
    if (wasUnpacked(settings)) {
      await maintain(url, settings, ({ restore }) => restore.hold());
      rmSync(unpackedNote(settings.PADDOCK_DATA_DIR), { force: true });
    }
    await migrate(url);
    return maintain(url, withKeysFile(settings), work);
  });
}
