import { findProgram as findOnPath } from '#cluster';
import { SetupError } from '#settings';
import { SANDBOX_VARIABLES } from '../base/sandbox.ts';

export const SANDBOX_PROGRAMS: { program: string; aptPackage: string }[] = [
  { program: 'bwrap', aptPackage: 'bubblewrap' },
  { program: 'nsenter', aptPackage: 'util-linux' },
  { program: 'setsid', aptPackage: 'util-linux' },
  { program: 'perl', aptPackage: 'perl' },
  { program: 'bash', aptPackage: 'bash' },
  { program: 'rg', aptPackage: 'ripgrep' },
  { program: 'git', aptPackage: 'git' },
];

/** These run inside, where the runner's PATH means nothing. */
const RUN_INSIDE = new Set(['setsid', 'perl', 'bash', 'rg', 'git']);

export const findProgram = (program: string): string | undefined =>
  findOnPath(program, RUN_INSIDE.has(program) ? SANDBOX_VARIABLES.PATH : process.env.PATH);

export function requireProgram(program: string): string {
  const path = findProgram(program);
  if (path === undefined) throw new SetupError(`${program} is not on PATH`);
  return path;
}
