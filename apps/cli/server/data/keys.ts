import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import type { Settings } from '#settings';
import { readJsonFile, writeJsonFile } from '../../common/local-server.ts';

const KeysFile = z.looseObject({ operator_key: z.string().optional(), secret_key: z.string().optional() });

export const newKey = (): string => randomBytes(32).toString('hex');

export const keysPath = (dataDirectory: string): string => join(dataDirectory, 'keys.json');

export function readKeys(path: string): z.infer<typeof KeysFile> {
  const remedy = 'Restore it from a backup. If you delete it instead, every stored secret must be entered again.';
  return readJsonFile(path, KeysFile, remedy) ?? {};
}

/**
 * Generates the keys that the operator has not set, and returns the servers' variables for them. A key is on disk
 * before anything is encrypted with it. Servers read the secret key from that file, so that it can be rotated while
 * they run.
 */
export function provideKeys(settings: Settings): { PADDOCK_OPERATOR_KEY: string; PADDOCK_KEYS_FILE?: string } {
  const path = keysPath(settings.PADDOCK_DATA_DIR);
  const kept = readKeys(path);
  const provide = (name: 'operator_key' | 'secret_key') => {
    const key = kept[name] ?? newKey();
    if (!kept[name]) writeJsonFile(path, Object.assign(kept, { [name]: key }));
    return key;
  };
  const operator = { PADDOCK_OPERATOR_KEY: settings.PADDOCK_OPERATOR_KEY ?? provide('operator_key') };
  if (settings.PADDOCK_SECRET_KEY ?? settings.PADDOCK_KEYS_FILE) return operator;
  provide('secret_key');
  return { ...operator, PADDOCK_KEYS_FILE: path };
}
