import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import type { Settings } from '#settings';
import { readKept, writeKept } from '../local.ts';

const KeysFile = z.looseObject({ operator_key: z.string().optional(), secret_key: z.string().optional() });

/** The keys that were set, or else generated ones, which are on disk before anything is encrypted with them. */
export function provideKeys(settings: Settings): { PADDOCK_OPERATOR_KEY: string; PADDOCK_SECRET_KEY: string } {
  const path = join(settings.PADDOCK_DATA_DIR, 'keys.json');
  const remedy = 'Restore it from a backup. If you delete it instead, every provider must be given its key again.';
  const kept = readKept(path, KeysFile, remedy) ?? {};
  const provide = (name: 'operator_key' | 'secret_key') => {
    const key = kept[name] ?? randomBytes(32).toString('hex');
    if (!kept[name]) writeKept(path, Object.assign(kept, { [name]: key }));
    return key;
  };
  return {
    PADDOCK_OPERATOR_KEY: settings.PADDOCK_OPERATOR_KEY ?? provide('operator_key'),
    PADDOCK_SECRET_KEY: settings.PADDOCK_SECRET_KEY ?? provide('secret_key'),
  };
}
