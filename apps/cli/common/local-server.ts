import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { findProgram, writeSecret } from '#cluster';
import { readSettings, SetupError } from '#settings';

/** How to reach the `paddock start` that last ran in a data directory. It may have stopped since. */
export interface LocalServer {
  url: string;
  adminKey: string;
  operatorKey: string;
}

const LocalFile = z.object({ url: z.string(), admin_key: z.string(), operator_key: z.string() });

/** Reads only the variables that decide it, so that a wrong server setting does not stop a client command. */
export function localDataDirectory(): string {
  const { PADDOCK_DATA_DIR, XDG_DATA_HOME } = process.env;
  return readSettings({ PADDOCK_DATA_DIR, XDG_DATA_HOME }).PADDOCK_DATA_DIR;
}

export const localPath = (dataDirectory: string): string => join(dataDirectory, 'local.json');

export function readLocalServer(dataDirectory: string): LocalServer | null {
  const file = readJsonFile(localPath(dataDirectory), LocalFile, 'Run `paddock start`, which writes it again.');
  return file && { url: file.url, adminKey: file.admin_key, operatorKey: file.operator_key };
}

export function writeLocalServer(dataDirectory: string, { url, adminKey, operatorKey }: LocalServer): void {
  writeJsonFile(localPath(dataDirectory), { url, admin_key: adminKey, operator_key: operatorKey });
}

/** Reads a JSON file, or returns null if there is none. Errors never quote the file, since it may hold keys. */
export function readJsonFile<T>(path: string, schema: z.ZodType<T>, remedy: string): T | null {
  if (!existsSync(path)) return null;
  try {
    return schema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof z.ZodError) {
      throw new SetupError(`${path} is damaged. ${remedy}`);
    }
    throw new SetupError(`Cannot read ${path}. Run this as the user who runs \`paddock start\`.`, { cause: error });
  }
}

export function writeJsonFile(path: string, value: object): void {
  writeSecret(path, `${JSON.stringify(value, null, 2)}\n`);
}

/**
 * The command that runs this `paddock` on this data directory, from any folder of another terminal. It is never `npx
 * paddock`, which outside the project would fetch whatever the registry has under that name.
 */
export function paddockCommand(): string {
  const main = fileURLToPath(new URL('../main.js', import.meta.url));
  const { PADDOCK_DATA_DIR, SUDO_USER } = process.env;
  const variables = PADDOCK_DATA_DIR ? [`PADDOCK_DATA_DIR=${quote(resolve(PADDOCK_DATA_DIR))}`] : [];
  if (SUDO_USER && process.getuid?.() === 0) {
    return ['sudo', ...variables, quote(process.execPath), quote(main)].join(' ');
  }
  const node = isOnPath('node', process.execPath) ? 'node' : quote(process.execPath);
  return [...variables, isOnPath('paddock', main) ? 'paddock' : `${node} ${quote(main)}`].join(' ');
}

// npm puts node_modules/.bin on PATH only for the command that it runs.
function isOnPath(name: string, target: string): boolean {
  const found = findProgram(name);
  return found !== undefined && !found.includes('/node_modules/.bin/') && realpathSync(found) === realpathSync(target);
}

function quote(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
