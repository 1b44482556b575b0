import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { required, SetupError, type Settings } from '#settings';
import type { SecretKeys } from './sealer.ts';

const Key = z.string().min(32);
const KeysFile = z.object({ secret_key: Key, spare_secret_key: Key.optional() });

function readKeys(path: string, spares: string[]): SecretKeys | null {
  try {
    const { secret_key, spare_secret_key } = KeysFile.parse(JSON.parse(readFileSync(path, 'utf8')));
    return [secret_key, ...(spare_secret_key ? [spare_secret_key] : []), ...spares];
  } catch {
    // The error is dropped, because it may quote the keys in the file.
    return null;
  }
}

/**
 * A keys file is read at each use, so that keys can change without a restart. If it becomes unreadable, its last keys
 * stay in use.
 */
export function secretKeysOf(settings: Settings): () => SecretKeys {
  const { PADDOCK_SECRET_KEY: key, PADDOCK_SPARE_SECRET_KEY: spare, PADDOCK_KEYS_FILE: path } = settings;
  const spares = spare ? [spare] : [];
  if (key || !path) {
    const keys = [required(settings, 'PADDOCK_SECRET_KEY'), ...spares] as const;
    return () => keys;
  }
  const first = readKeys(path, spares);
  if (!first)
    throw new SetupError(
      `PADDOCK_KEYS_FILE: ${path} must be readable JSON with a secret_key of 32 characters or more.`,
    );
  let last = first;
  return () => (last = readKeys(path, spares) ?? last);
}
