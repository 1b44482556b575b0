import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { SetupError } from '#settings';
import { SANDBOX_VARIABLES } from './sandbox.ts';

export const SANDBOX_PROGRAMS: { program: string; aptPackage: string }[] = [
  { program: 'bwrap', aptPackage: 'bubblewrap' },
  { program: 'nsenter', aptPackage: 'util-linux' },
  { program: 'setsid', aptPackage: 'util-linux' },
  { program: 'bash', aptPackage: 'bash' },
  { program: 'rg', aptPackage: 'ripgrep' },
];

/** These run inside, where the worker's PATH means nothing. */
const RUN_INSIDE = new Set(['setsid', 'bash', 'rg']);

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findProgram(program: string): string | undefined {
  const path = RUN_INSIDE.has(program) ? SANDBOX_VARIABLES.PATH : process.env.PATH;
  return [...(path ?? '').split(delimiter), '/usr/sbin', '/sbin']
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, program))
    .find(isProgram);
}

export function requireProgram(program: string): string {
  const path = findProgram(program);
  if (path === undefined) throw new SetupError(`${program} is not on PATH`);
  return path;
}
