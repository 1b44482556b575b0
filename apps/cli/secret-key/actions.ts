import { existsSync, openSync } from 'node:fs';
import type { Client } from '#client';
import { lock } from '#cluster';
import type { ResealResult, SecretKeyStatus } from '#protocol';
import { localDataDirectory, writeJsonFile } from '../common/local-server.ts';
import { keysPath, newKey, readKeys } from '../server/data/keys.ts';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { UsageError } from '../common/usage-error.ts';
import { printResult } from '../terminal/output.ts';

/** The server skips rows that are being written, so one round without progress does not prove that it is stuck. */
const IDLE_ROUNDS = 3;

function describe({ key_id, secrets: { current, spare, unreadable } }: SecretKeyStatus): string {
  const lost = ` ${unreadable} are under a key that the server lacks: give it as PADDOCK_SPARE_SECRET_KEY, or enter them again.`;
  return `The key ${key_id} encrypts ${current} stored secrets, and a spare key ${spare}.${unreadable > 0 ? lost : ''}`;
}

async function resealAll(client: Client): Promise<ResealResult> {
  for (let resealed = 0, idle = 0; idle < IDLE_ROUNDS;) {
    const round = await client.resealSecrets();
    resealed += round.resealed;
    if (round.secrets.spare === 0) return { ...round, resealed };
    idle = round.resealed > 0 ? 0 : idle + 1;
  }
  throw new UsageError(
    'Some secrets could not be moved, since they are in use or damaged. Keep the spare key, and try again.',
  );
}

export async function status(options: JsonOption): Promise<void> {
  const found = await connect('operator').getSecretKey();
  printResult(options, found, describe(found));
}

export async function reseal(options: JsonOption): Promise<void> {
  const done = await resealAll(connect('operator'));
  printResult(options, done, `Moved ${done.resealed} secrets. ${describe(done)}`);
}

export async function rotate(options: JsonOption): Promise<void> {
  const client = connect('operator');
  const path = process.env.PADDOCK_KEYS_FILE || keysPath(localDataDirectory());
  if (existsSync(path) && !(await lock(openSync(`${path}.lock`, 'a', 0o600), 1)))
    throw new UsageError('Another rotation is under way. Wait for it to end.');

  const kept = readKeys(path);
  const [{ keyIdOf }, { key_id, keys_file }] = await Promise.all([import('#store'), client.getSecretKey()]);
  if (!keys_file || !kept.secret_key || keyIdOf(kept.secret_key) !== key_id) {
    throw new UsageError(
      `The server does not take its key from ${path}, so it cannot be changed from here. docs/backup.md#the-secret-key has the steps for PADDOCK_SECRET_KEY.`,
    );
  }
  // An earlier rotation may have been cut short, so move every secret off the spare key before replacing it.
  await resealAll(client);
  writeJsonFile(path, { ...kept, secret_key: newKey(), spare_secret_key: kept.secret_key });
  const done = await resealAll(client);
  printResult(options, done, `${describe(done)} The new key is in ${path}: back that up.`);
}
