import type { z } from 'zod';
import type { ShellState } from '#policy';
import type { ContentPart, ToolSpec } from './model.ts';
import type { CallOutcome, JobStart, PlanEntry, SeenFile } from '#protocol';

/** What must hold before a call can run. */
export interface Needs {
  /** Room under the policy's `max_jobs`. */
  jobSlot?: boolean;
  /** A URL that the environment and the policy let the session reach. */
  address?: string;
  /** The call waits, holding no worker, until this job has ended or the time is up. */
  endOfJob?: { id: string; withinMs: number };
  /** Hosts that the environment rules out, to be opened for this call. The same call must have been blocked before. */
  escalation?: string[];
}

/** A tool that is not Paddock's own. The model may know it by an alias; `tool` is its real name. */
export type Origin = { type: 'mcp'; server: string; tool: string } | { type: 'custom'; tool: string };

/** One tool of an MCP server, as the model is offered it. */
export interface McpTool extends Omit<ToolSpec, 'name'> {
  server: string;
  tool: string;
  /** Requests do not list it. The model finds it by search. */
  deferred?: true;
}

/** What the policy judges, an approval shows and the audit trail records. */
export interface Subject {
  tool: string;
  input: Record<string, unknown>;
  shell: ShellState;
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
  /** An agent program runs it itself. Paddock only judges and records its calls. */
  hosted?: true;
  /** The tool of the agent's toolset whose settings it goes by, if that has another name. */
  settingsOf?: string;
  /** What else is wrong with an input that `input` accepts, or null. */
  check?(input: Record<string, unknown>): string | null;
  /** Turns the arguments of other agents' tools into its own. What it gives is stored, judged, shown and run. */
  normalize?(input: Record<string, unknown>): Record<string, unknown>;
  /** Takes an input that `input` accepts. */
  needs?(input: unknown): Needs;
  /** For a call that can name a folder to run in: the shell that it runs in, and is judged for. */
  shellFor?(input: Record<string, unknown>, shell: ShellState): ShellState;
  /** For a call that stands for another, as on a device. Takes an input that `input` accepts. */
  subject?(input: Record<string, unknown>, shell: ShellState): Subject;
  /**
   * Running it does nothing but commit a `tool.waiting` along with the row that hands the work on, so a start without
   * that event had no effect. The call then waits, holding no worker, for a `tool.answered`. If the turn ends first, a
   * `tool.withdrawn` tells the other side to stop. Consecutive calls of a `together` tool do not wait for each other.
   */
  handsOff?: 'in_order' | 'together';
  origin?: Origin;
}

export interface ToolResult {
  parts: ContentPart[];
  isError: boolean;
  /** Set when the call did not reach its end. With `unknown`, any part of it may have happened. */
  unfinished?: 'unknown' | 'not_started';
  /** With `not_started`: the worker or its sandbox was at fault, so the call can simply be started again. */
  passing?: true;
  /** Set when the call changed the working directory or the exported variables. */
  shell?: ShellState;
  /** The agent's whole plan, which replaces the last. */
  plan?: PlanEntry[];
  /** The file that the call read or wrote, as the session now knows it. */
  fileSeen?: SeenFile;
  /** The job that the call started. */
  job?: JobStart;
  /** A job whose end and output the result shows. */
  jobSeen?: string;
  /** The session's outputs folder holds something, which is to be collected when the turn ends. */
  outputs?: boolean;
}

/** How a call that was handed off has ended. */
export interface Answer extends Pick<ToolResult, 'parts' | 'isError' | 'shell' | 'fileSeen'> {
  outcome: CallOutcome;
  /** Of a child: how much of its time counts toward its parent's timeout. */
  activeMs?: number;
}
