import type { z } from 'zod';
import type { ShellState } from '#policy';
import type { ContentPart, ToolSpec } from './model.ts';

/** What the loop needs to know about a tool. Running one belongs to libs/tools. */
export interface ToolDefinition extends ToolSpec {
  input: z.ZodType;
  /**
   * `reads` changes nothing, so it may run again after a crash. `writes` is not offered in read_only mode.
   * `runs` may do either: it is offered in both modes and never repeated.
   */
  effect: 'reads' | 'writes' | 'runs';
}

export interface ToolResult {
  parts: ContentPart[];
  isError: boolean;
  /** Set when the call did not reach its end. With `unknown`, any part of it may have happened. */
  unfinished?: 'unknown' | 'not_started';
  /** Set when the call changed the working directory or the exported variables. */
  shell?: ShellState;
}
