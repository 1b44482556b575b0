import type { Word } from './word.ts';

/** A command or shell code that another command runs. */
export type LaunchedCode =
  | {
      kind: 'command';
      words: readonly Word[];
      /** Whether a builtin such as `cd` would act on the calling shell. */
      sameShell?: boolean;
      /** Whether it starts in an unknown directory. */
      elsewhere?: boolean;
      variables?: readonly string[];
    }
  | {
      kind: 'code';
      text: string;
      shell: 'same' | 'later' | 'bash' | 'other';
      /** Whether the shell reads it line by line from the same input that its commands read. */
      fromInput?: boolean;
    };

/** Everything that a command launches. */
export interface CommandLaunch {
  runs: readonly LaunchedCode[];
  /** Whether the command does nothing but run these. */
  seenThrough?: boolean;
  unreadable?: string | undefined;
}

export const RUNS_NOTHING: CommandLaunch = { runs: [] };

/** Shell code made of `words`, joined as `eval` joins them. */
export function launchCode(
  words: readonly Word[],
  shell: Extract<LaunchedCode, { kind: 'code' }>['shell'],
  seenThrough = false,
  fromInput = false,
): CommandLaunch {
  if (words.some((word) => word.computed)) return { runs: [], unreadable: 'it runs text that is computed' };
  return { runs: [{ kind: 'code', text: words.map((word) => word.text).join(' '), shell, fromInput }], seenThrough };
}
