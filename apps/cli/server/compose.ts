import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeSecret } from '#cluster';
import { readSettings, required } from '#settings';
import { finishStart } from './banner.ts';
import { provideKeys } from './data/keys.ts';

/** For Postgres and Redis, which run as users of their own. Only their containers mount the folder. */
function share(path: string, text: string): void {
  if (!existsSync(path)) writeSecret(path, text);
  chmodSync(path, 0o644);
}

/** Keeps what was generated before, and writes the file that the image's `paddock` takes its settings from. */
export function provideSecrets(passwordsFolder: string): void {
  const [postgres, redis] = [join(passwordsFolder, 'postgres'), join(passwordsFolder, 'redis.conf')];
  share(postgres, randomBytes(24).toString('hex'));
  share(redis, `requirepass ${randomBytes(24).toString('hex')}\n`);
  const passwordIn = (path: string) => readFileSync(path, 'utf8').trim().split(' ').at(-1);

  // The environment has the last file's values, which must not pass for the operator's own choice of keys.
  const settings = readSettings({ PADDOCK_DATA_DIR: process.env.PADDOCK_DATA_DIR });
  const variables = {
    ...provideKeys(settings),
    DATABASE_URL: `postgres://paddock:${passwordIn(postgres)}@postgres/paddock`,
    REDIS_URL: `redis://:${passwordIn(redis)}@redis`,
  };
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${value}\n`);
  writeSecret(join(settings.PADDOCK_DATA_DIR, 'compose.env'), lines.join(''));
}

/** The end of `paddock start`, for a gateway that runs elsewhere. */
export async function welcome(url: string): Promise<void> {
  const settings = readSettings(process.env);
  const hints = { log: 'docker compose logs', command: 'docker compose exec gateway paddock' };
  console.log(await finishStart(settings, url, required(settings, 'PADDOCK_OPERATOR_KEY'), hints));
}
