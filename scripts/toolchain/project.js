// Only Node's own modules may be imported here: `npm start` loads this before node_modules exists.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Lists all files under a folder, sorted, as paths from the project's root. */
export function filesUnder(folder) {
  if (!existsSync(join(root, folder))) return [];
  return readdirSync(join(root, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(root, join(entry.parentPath, entry.name)))
    .sort();
}

/** Runs a command that a development dependency provides. */
export function runTool(name, args, options) {
  const result = spawnSync(join(root, 'node_modules/.bin', name), args, { cwd: root, encoding: 'utf8', ...options });
  if (result.error) fail(`Could not run ${name}: ${result.error.message}. \`npm ci\` installs it.`);
  return result;
}

/** Runs a script of the project in a new Node process, and exits with its status. */
export function runAndExit(path, args, options) {
  process.exit(spawnSync(process.execPath, [join(root, path), ...args], { stdio: 'inherit', ...options }).status ?? 1);
}
