import { expandHome, HOME, pathEndingIn, resolvePath, type ResolvedPath } from '../matching/paths.ts';
import { ANY_VARIABLE } from './variables.ts';
import type { Word } from './word.ts';

/** The directories in which a command may run. Null stands for an unknown one. */
export type Directories = readonly (string | null)[];

const MAX_DIRECTORIES = 8;
export const UNKNOWN: Directories = [null];

/** Where the shell may be after a command that succeeded, and after one that failed. */
export interface ExitDirectories {
  ok: Directories;
  failed: Directories;
}

export const staysIn = (directories: Directories): ExitDirectories => ({ ok: directories, failed: directories });

export function union(first: Directories, second: Directories): Directories {
  if (first === second) return first;
  const all = [...new Set([...first, ...second])];
  return all.length > MAX_DIRECTORIES ? UNKNOWN : all;
}

export const eitherWay = ({ ok, failed }: ExitDirectories): Directories => union(ok, failed);

/** Each path that `word` may name. */
export function pathsOf(word: Word, directories: Directories): ResolvedPath[] {
  if (word.computed) return [pathEndingIn(word.text, word.computed.count === 'any' ? '' : word.computed.suffix)];
  const text = word.source.startsWith('~') ? expandHome(word.text) : word.text;
  return (text.startsWith('/') ? UNKNOWN : directories).map((directory) => resolvePath(text, directory));
}

export const CHANGES_DIRECTORY = new Set(['cd', 'pushd', 'popd']);

/** Where a successful `cd`, `pushd` or `popd` leads. */
export function destination(
  program: string,
  args: readonly Word[],
  from: Directories,
  loaders: readonly string[],
): Directories {
  const [target, ...others] = args.filter((arg) => !/^(--|-L)$/.test(arg.text));
  const changed = (name: string): boolean => loaders.includes(name) || loaders.includes(ANY_VARIABLE);
  if (!target) return program === 'cd' && !changed('HOME') ? [HOME] : UNKNOWN;
  if (program === 'popd' || others.length > 0 || /^[-+]/.test(target.text)) return UNKNOWN;
  if (changed('CDPATH') && !/^(\.{0,2}\/|\.{1,2}$)/.test(target.text)) return UNKNOWN;
  return union(
    [],
    pathsOf(target, from).map((path) => (path.known ? path.text : null)),
  );
}
