import { WORKSPACE } from '../matching/paths.ts';

/** The state of the shell that carries over from one command to the next. */
export interface ShellState {
  cwd: string;
  /** Exported variables that differ from the sandbox's own; null for one that was unset. */
  variables: Record<string, string | null>;
}

export const FRESH_SHELL: ShellState = { cwd: WORKSPACE, variables: {} };
