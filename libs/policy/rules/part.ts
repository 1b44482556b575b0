import type { ResolvedPath } from '../matching/paths.ts';
import type { UnreadableKind, ShellCommand, Span } from '../shell/analysis.ts';
import type { ShellState } from '../shell/state.ts';

export interface CallToJudge {
  /** `bash`, `write`, `mcp:SERVER/TOOL` and so on. */
  tool: string;
  input: Record<string, unknown>;
  agentId: string | null;
  shell: ShellState;
}

/** One thing that a call would do, such as one command of a shell line. Each part is judged separately. */
export interface CallPart {
  text: string;
  span: Span | null;
  tool: string;
  /** Other tool names under which deny and ask rules match the part, such as `bash` for a monitor's command. */
  aliases: readonly string[];
  command?: ShellCommand;
  path?: ResolvedPath;
  host?: string;
  /** Set if the part cannot be understood, and says why. */
  unreadable?: string;
  unreadableKind?: UnreadableKind | undefined;
  /** Set if no rule or grant can allow the part, and says why. */
  alwaysAsks?: string;
}
