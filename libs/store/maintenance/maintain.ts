import { createLogger, type Settings } from '#settings';
import { Database } from '../postgres/database.ts';
import { Restore } from './restore.cross-tenant.ts';
import { Seals } from './seals.cross-tenant.ts';
import { secretKeysOf } from '../secrets/secret-keys.ts';
import { Sealer } from '../secrets/sealer.ts';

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
      used: await database.hasTable('tenants'),
      restore: new Restore({ database }),
      seals: () => new Seals({ database, sealer: new Sealer(secretKeysOf(settings)) }),
    });
  } finally {
    await database.close();
  }
}
