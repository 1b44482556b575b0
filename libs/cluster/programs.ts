import { accessSync, constants, existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const SYSTEM_FOLDERS = ['/usr/sbin', '/sbin'];

/** Looks on PATH, and then in the system folders that Debian leaves off an ordinary user's PATH. */
export function findProgram(name: string, path = process.env.PATH ?? ''): string | undefined {
  const folders = [...path.split(delimiter).filter((folder) => isAbsolute(folder)), ...SYSTEM_FOLDERS];
  return folders.map((folder) => join(folder, name)).find(isProgram);
}

/** The folders that hold a Postgres server: the one on PATH, then Debian's, newest first. */
export function findPostgres(): string[] {
  const onPath = findProgram('initdb');
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  return [
    ...(onPath ? [dirname(realpathSync(onPath))] : []),
    ...versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
  ].filter((folder) => isProgram(join(folder, 'initdb')) && isProgram(join(folder, 'postgres')));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
