import { accessSync, constants, existsSync, mkdirSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { lock } from '#cluster';
import { SetupError, type Settings } from '#settings';

// Long enough for a `paddock start` that was just stopped to exit.
const LOCK_WAIT_SECONDS = 3;

export const clusterDirectory = (dataDirectory: string): string => join(dataDirectory, 'postgres');

export const hasDatabase = ({ DATABASE_URL, PADDOCK_DATA_DIR }: Settings): boolean =>
  DATABASE_URL !== undefined || existsSync(join(clusterDirectory(PADDOCK_DATA_DIR), 'data'));

const lockPath = (dataDirectory: string): string => join(dataDirectory, 'start.lock');

/** Whether `paddock start` has ever run on the directory. */
export const wasStartedIn = (dataDirectory: string): boolean => existsSync(lockPath(dataDirectory));

/** Throws a SetupError unless this user can write to the directory, or create it. */
export function checkDataDirectory(dataDirectory: string): void {
  let nearest = dataDirectory;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const refuse = (why: string) =>
    new SetupError(`Cannot keep data in ${dataDirectory}: ${why}. Set PADDOCK_DATA_DIR to a folder that you own.`);
  if (!statSync(nearest).isDirectory()) throw refuse(`${nearest} is not a folder`);
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch {
    throw refuse(`this user cannot write to ${nearest}`);
  }
}

/** Locks the directory against other processes until this one exits. */
export async function claimDataDirectory(dataDirectory: string): Promise<void> {
  checkDataDirectory(dataDirectory);
  mkdirSync(dirname(dataDirectory), { recursive: true });
  // A root runner's sandboxes run as other users, who must be able to pass through.
  mkdirSync(dataDirectory, { recursive: true, mode: process.getuid?.() === 0 ? 0o711 : 0o700 });
  const path = lockPath(dataDirectory);
  if (!(await lock(openSync(path, 'a', 0o600), LOCK_WAIT_SECONDS))) {
    throw new SetupError(
      `Paddock is already running in ${dataDirectory}, as process ${readFileSync(path, 'utf8').trim()}. ` +
        'Stop it first, or give this one another PADDOCK_DATA_DIR and PORT.',
    );
  }
  writeFileSync(path, `${process.pid}\n`);
}
