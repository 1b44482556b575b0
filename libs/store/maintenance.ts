import { createLogger, type Settings } from '#settings';
import { Database } from './database.ts';
import { hasTable } from './installation/offline.ts';
import { Restore } from './installation/restore.ts';
import { Seals } from './installation/seals.ts';
import { secretKeysOf } from './secret-keys.ts';
import { Sealer } from './secrets.ts';

export interface Maintenance {
  /** False until a server has started on it. */
  used: boolean;
  restore: Restore;
  /** Throws a SetupError if the settings have no secret key. */
  seals(): Seals;
}

/** For the operator's commands, which must work on a database that servers refuse or wait for. */
export async function maintain<T>(
  url: string,
  settings: Settings,
  work: (database: Maintenance) => Promise<T>,
): Promise<T> {
  const database = Database.forMaintenance(url, createLogger('paddock', { ...settings, PADDOCK_LOG_LEVEL: 'silent' }));
  try {
    return await work({
      used: await hasTable(database, 'tenants'),
      restore: new Restore(database),
      seals: () => new Seals(database, new Sealer(secretKeysOf(settings))),
    });
  } finally {
    await database.close();
  }
}
