import type { ToolDefinition, ToolResult } from '#agent';
import type { ShellState } from '#policy';
import type { Sandbox } from '#sandbox';
import type { StartChild } from './delegate.ts';
import { type JobControl } from './jobs.ts';

export interface ToolLimits {
  /** The most text in one result, and in all of one call's live output. */
  resultChars: number;
  /** The most of one command's output that is saved in a file. */
  captureBytes: number;
  commandSeconds: number;
  /** The most that a call may ask for instead of `commandSeconds`. */
  maxCommandSeconds: number;
  /** The longest that a job or monitor may run. */
  maxJobMs: number;
}

export interface ToolContext {
  sandbox: Sandbox;
  jobs: JobControl;
  callId: string;
  startChild: StartChild;
  readOnly: boolean;
  shell: ShellState;
  signal: AbortSignal;
  onOutput(text: string): void;
  limits: ToolLimits;
}

export interface Tool extends ToolDefinition {
  /** Takes the input as the model sent it, or as `input` parsed it. Rejects only if sandboxing itself is broken. */
  run(input: unknown, context: ToolContext): Promise<ToolResult>;
}
