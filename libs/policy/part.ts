import type { Path } from './paths.ts';
import type { Word } from './shell/word.ts';

export type Span = [start: number, end: number];

/** The directories in which a command may run. Null is one that cannot be told. */
export type Directories = readonly (string | null)[];

export interface ShellCommand {
  words: readonly Word[];
  directories: Directories;
  /** The variables that change what is loaded and were set for it. */
  loaders: readonly string[];
  /** Whether a pipe or a redirect gives it input. */
  fed: boolean;
  /** A wrapper such as `timeout`, which counts only for a deny or ask rule that names it. */
  seenThrough: boolean;
}

/**
 * The two ends of what cannot be told. `unread` is text past the reader's bounds, which may spell out any command.
 * `script` is code that is in no command of the line, like a script's, so that only the default has a say in it.
 */
export type Extent = 'unread' | 'script';

/** One thing that a call would do. */
export interface Part {
  text: string;
  span: Span | null;
  tool: string;
  /** Further tool names by which deny and ask rules reach it, such as `bash` for a monitor's command. */
  aliases: readonly string[];
  command?: ShellCommand;
  path?: Path;
  host?: string;
  /** Why it cannot be told what this does. */
  unreadable?: string;
  extent?: Extent | undefined;
  /** Why no rule or grant can allow it. */
  alwaysAsks?: string;
}
