import { Budget } from '../budget.ts';
import type { Directories, Extent, ShellCommand, Span } from '../part.ts';
import type { ShellState } from '../verdict.ts';
import { union, UNKNOWN } from './directories.ts';
import { ANY_VARIABLE, holdsSubstitution, isLoader } from './variables.ts';
import type { Word } from './word.ts';

export type Finding = { text: string; span: Span } & (
  | { kind: 'command'; command: ShellCommand; unreadable?: string | undefined }
  | { kind: 'read' | 'write'; target: Word; directories: Directories }
  | { kind: 'unreadable'; unreadable: string; extent?: Extent | undefined }
);

function placeOf(finding: Finding): ShellCommand | { directories: Directories } | undefined {
  if (finding.kind === 'unreadable') return undefined;
  return finding.kind === 'command' ? finding.command : finding;
}

/** In characters parsed or kept. The parser reads nested text again at each level. */
const READING_BUDGET = 5_000_000;
const COST_OF_A_FINDING = 1000;
const MAX_LOADERS = 16;

function withLoaders(loaders: readonly string[], names: readonly string[]): readonly string[] {
  const added = names.filter((name) => isLoader(name) && !loaders.includes(name));
  if (added.length === 0) return loaders;
  const all = [...new Set([...loaders, ...added])];
  return all.length > MAX_LOADERS || added.some((name) => name.length > 100) ? [ANY_VARIABLE] : all;
}

/** What a line was found to do so far, and what that has done to the shell that runs it. */
export class Findings {
  readonly all: Finding[] = [];
  readonly budget = new Budget(READING_BUDGET);
  /** Whether some data holds a substitution, and whether something evaluates data. Together they can run anything. */
  dormantCode: boolean;
  evaluatesData = false;
  /** The same for data that exists only at run time, and for what evaluates any value that it is given. */
  readsData = false;
  doesArithmetic = false;
  #shell: { loaders: readonly string[]; moves: number; lost: boolean };
  #everLoaded: readonly string[] = [];
  #everMoved = false;
  readonly #deferred: Finding[] = [];

  constructor({ cwd, variables }: ShellState) {
    this.#shell = { loaders: withLoaders([], Object.keys(variables)), moves: 0, lost: false };
    this.dormantCode = [cwd, ...Object.values(variables)].some((value) => value !== null && holdsSubstitution(value));
  }

  get loaders(): readonly string[] {
    return this.#shell.loaders;
  }

  get homeIsKnown(): boolean {
    return !this.loaders.includes('HOME') && !this.loaders.includes(ANY_VARIABLE);
  }

  add(finding: Finding): void {
    const directories = placeOf(finding)?.directories ?? [];
    this.all.push(finding);
    this.budget.spend(COST_OF_A_FINDING + finding.text.length + directories.join('').length);
  }

  /** Code after `exit` has no directory, and a function or a trap may have left any. */
  whereabouts(directories: Directories): Directories {
    return this.#shell.lost || directories.length === 0 ? union(directories, UNKNOWN) : directories;
  }

  /** Notes variables that stay set in this shell. */
  set(names: readonly string[]): void {
    this.#shell.loaders = this.loadersWith(names);
  }

  /** The loaders of a command that has `names` set for it alone. */
  loadersWith(names: readonly string[]): readonly string[] {
    this.#everLoaded = withLoaders(this.#everLoaded, names);
    return withLoaders(this.loaders, names);
  }

  move(): void {
    this.#shell.moves++;
    this.#everMoved = true;
  }

  loseTrack(): void {
    this.move();
    this.#shell.lost = true;
  }

  inSubshell(read: () => unknown): void {
    const outer = { ...this.#shell };
    read();
    this.#shell = outer;
  }

  /** A loop's first command may run after its last. Gives the directories in which the loop may end. */
  inLoop(entry: Directories, read: () => Directories): Directories {
    const [start, { moves }] = [this.all.length, this.#shell];
    const exit = union(entry, read());
    const moved = this.#shell.moves !== moves;
    this.#blur(this.all.slice(start), moved, this.loaders);
    return moved ? union(exit, UNKNOWN) : exit;
  }

  /** A function or a trap may run at any later point of the line. */
  deferred(read: () => unknown): void {
    const [start, { moves }] = [this.all.length, this.#shell];
    read();
    this.#deferred.push(...this.all.slice(start));
    if (this.#shell.moves !== moves) this.loseTrack();
  }

  finish(): Finding[] {
    this.#blur([...new Set(this.#deferred)], this.#everMoved, this.#everLoaded);
    return this.all;
  }

  #blur(findings: readonly Finding[], moved: boolean, loaders: readonly string[]): void {
    if (!moved && loaders.length === 0) return;
    for (const finding of findings) {
      const place = placeOf(finding);
      if (!place) continue;
      if (moved) place.directories = union(place.directories, UNKNOWN);
      if ('loaders' in place) place.loaders = withLoaders(place.loaders, loaders);
    }
  }
}
