import type { z } from 'zod';
import type { ShellState } from '#policy';
import type { ContentPart, ToolSpec } from './model.ts';
import { type JobStart } from '#protocol';

/** What must hold before a call can run. */
export interface Needs {
  /** Room under the policy's `max_jobs`. */
  jobSlot?: boolean;
  /** A URL that the environment and the policy let the session reach. */
  address?: string;
  /** The call waits, holding no worker, until this job has ended or the time is up. */
  endOfJob?: { id: string; withinMs: number };
}

/** What the loop needs to know about a tool. Running one belongs to libs/tools. */
export interface ToolDefinition extends ToolSpec {
  input: z.ZodType;
  /**
   * `reads` changes nothing, so it may run again after a crash. `writes` is not offered in read_only mode.
   * `runs` may do either: it is offered in both modes and never repeated.
   */
  effect: 'reads' | 'writes' | 'runs';
  /** Whether the agent's `paddock.tools` offers it, rather than its toolset. */
  own?: true;
  /** Takes an input that `input` accepts. */
  needs?(input: unknown): Needs;
}

export interface ToolResult {
  parts: ContentPart[];
  isError: boolean;
  /** Set when the call did not reach its end. With `unknown`, any part of it may have happened. */
  unfinished?: 'unknown' | 'not_started';
  /** Set when the call changed the working directory or the exported variables. */
  shell?: ShellState;
  /** The job that the call started. */
  job?: JobStart;
  /** A job whose end and output the result shows. */
  jobSeen?: string;
}
