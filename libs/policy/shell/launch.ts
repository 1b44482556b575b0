import type { Word } from './word.ts';

/** Something that a command has run on its behalf. */
export type Launched =
  | {
      kind: 'command';
      words: readonly Word[];
      /** Whether a builtin such as `cd` would act on the calling shell. */
      sameShell?: boolean;
      /** Whether it starts in a directory that cannot be told. */
      elsewhere?: boolean;
      variables?: readonly string[];
    }
  | {
      kind: 'code';
      text: string;
      shell: 'same' | 'later' | 'bash' | 'other';
      /** Whether the shell reads it line by line from the input that its commands have too. */
      fromInput?: boolean;
    };

export interface Launch {
  runs: readonly Launched[];
  /** Whether the command does nothing but run these. */
  seenThrough?: boolean;
  unreadable?: string | undefined;
}

export const RUNS_NOTHING: Launch = { runs: [] };

/** Shell code made of `words`, joined as `eval` joins them. */
export function launchCode(
  words: readonly Word[],
  shell: Extract<Launched, { kind: 'code' }>['shell'],
  seenThrough = false,
  fromInput = false,
): Launch {
  if (words.some((word) => word.computed)) return { runs: [], unreadable: 'it runs text that is computed' };
  return { runs: [{ kind: 'code', text: words.map((word) => word.text).join(' '), shell, fromInput }], seenThrough };
}
