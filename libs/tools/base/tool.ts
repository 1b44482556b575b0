import type { ToolDefinition, ToolResult } from '#agent';
import type { ShellState } from '#policy';
import type { SeenFile } from '#protocol';
import type { Sandbox } from '#sandbox';

export interface ToolLimits {
  /** The most text in one result, and in all of one call's live output. */
  resultChars: number;
  /** The most of one command's output that is saved in a file. */
  captureBytes: number;
  commandSeconds: number;
  /** The longest timeout that a call may ask for in place of `commandSeconds`. */
  maxCommandSeconds: number;
}

/** What every call on a worker gets. A feature's tools declare what more they need, as `ToolContext & { … }`. */
export interface ToolContext {
  tenantId: string;
  sandbox: Sandbox;
  callId: string;
  readOnly: boolean;
  shell: ShellState;
  /** Where a restarted shell begins, if not in the workspace's own folder. */
  startIn?: string;
  /** What the session has read or written, and whether other sessions work in its workspace too. */
  files: { seen: readonly SeenFile[]; shared: boolean };
  signal: AbortSignal;
  onOutput(text: string): void;
  limits: ToolLimits;
  /** How long what a command leaves running may go on as a job, unless there is `noRoom`, which says why. Without it, that is killed. */
  leftovers?: { maxMs: number; noRoom?: string };
}

/** The least that `defineTool` needs. A tool that asks for no more can also run outside a worker. */
export interface MinimalToolContext {
  readOnly: boolean;
  limits: Pick<ToolLimits, 'resultChars'>;
}

export interface Tool<Context = ToolContext> extends ToolDefinition {
  /** Takes the input as the model sent it, or as `input` parsed it. Rejects only if sandboxing itself is broken. */
  run(input: unknown, context: Context): Promise<ToolResult>;
}
