import type { Budget } from './budget.ts';
import { matchesSequence, matchesWildcard } from './wildcard.ts';

export const WORKSPACE = '/workspace';
/** The sandbox's home folder, for which `~` stands. */
export const HOME = '/home/agent';
const MAX_PATH = 4096;
export const MAX_ALTERNATIVES = 64;

export type ResolvedPath =
  | { known: true; text: string; segments: readonly string[] }
  /** `ending` is the known end of the last segment, and `whole` says whether that is all of the segment. */
  | { known: false; text: string; ending: string; whole: boolean };

function segmentsOf(path: string): string[] {
  const segments: string[] = [];
  for (const segment of path.split('/')) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return segments;
}

/** A path of which only the end is known. A known start would not help, since the unknown part may hold `..`. */
export function pathEndingIn(text: string, suffix: string): ResolvedPath {
  const ending = suffix.slice(suffix.lastIndexOf('/') + 1);
  if (/^\.{0,2}$/.test(ending) || ending.length > MAX_PATH) return { known: false, text, ending: '', whole: false };
  return { known: false, text, ending, whole: suffix.includes('/') };
}

/** Resolves by text alone: links are not followed. `directory` is null when it is not known. */
export function resolvePath(path: string, directory: string | null): ResolvedPath {
  const start = path.startsWith('/') ? '' : directory;
  const joined = `${start}/${path}`;
  if (start === null || joined.length > MAX_PATH || passesThroughProc(joined)) return pathEndingIn(path, `/${path}`);
  const segments = segmentsOf(joined);
  return { known: true, text: `/${segments.join('/')}`, segments };
}

/** Every sandbox has the links /proc/self/cwd and /proc/self/root, so a path through them could lead anywhere. */
function passesThroughProc(path: string): boolean {
  return path.includes('/proc/') && /\/(cwd|root)(\/|$)/.test(path);
}

export function expandHome(path: string): string {
  return path === '~' || path.startsWith('~/') ? HOME + path.slice(1) : path;
}

/** The patterns that `{a,b}` stands for, or null if there are too many. */
export function alternativesOf(pattern: string): string[] | null {
  const done: string[] = [];
  const open = [pattern];
  for (let next = open.pop(); next !== undefined; next = open.pop()) {
    const group = /\{([^{},]*,[^{}]*)\}/.exec(next);
    if (group) {
      const [before, after] = [next.slice(0, group.index), next.slice(group.index + group[0].length)];
      open.push(...(group[1] ?? '').split(',').map((choice) => before + choice + after));
    } else done.push(next);
    if (done.length + open.length > MAX_ALTERNATIVES) return null;
  }
  return done;
}

export type PathPattern = readonly string[];

export function compilePathPattern(pattern: string): PathPattern[] {
  return (alternativesOf(pattern) ?? [pattern]).map(expandHome).map((choice) => {
    const absolute = choice.startsWith('/') ? choice : `${WORKSPACE}/${choice}`;
    return segmentsOf(choice.endsWith('/') ? `${absolute}**` : absolute);
  });
}

/** Whether the path matches, or could match if it is not fully known. */
export function matchesPath(pattern: PathPattern, path: ResolvedPath, budget: Budget): boolean {
  const fits = (piece: string, segment: string): boolean => matchesWildcard(piece, segment, budget);
  if (path.known) return matchesSequence(pattern, path.segments, '**', fits, budget);
  const last = pattern.at(-1) ?? '';
  if (path.whole) return fits(last, path.ending);
  budget.spend(last.length + 1);
  const fixedEnd = last.slice(Math.max(last.lastIndexOf('*'), last.lastIndexOf('?')) + 1);
  return fixedEnd.endsWith(path.ending) || (fixedEnd !== last && path.ending.endsWith(fixedEnd));
}
