import type { ToolDefinition, ToolResult } from '#agent';
import type { ShellState } from '#policy';
import type { FileView, SeenFile } from '#protocol';
import type { Sandbox } from '#sandbox';
import type { StartChild } from '../children/delegate.ts';
import type { DeviceControl } from '../devices/tools.ts';
import { type JobControl } from '../jobs/control.ts';
import type { Missing } from '../files/suggestions.ts';
import type { WebAccess } from '../network/web-fetch.ts';
import type { MemoryAccess } from '../memory/tools.ts';
import type { SubmitFinding } from '../findings/submit-finding.ts';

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
  tenantId: string;
  sandbox: Sandbox;
  web: WebAccess;
  jobs: JobControl;
  callId: string;
  startChild: StartChild;
  devices: DeviceControl;
  memory: MemoryAccess;
  submitFinding: SubmitFinding;
  readOnly: boolean;
  shell: ShellState;
  /** Where a restarted shell begins, if not in the workspace's own folder. */
  startIn?: string;
  /** What the session has read or written, and whether other sessions work in its workspace too. */
  files: { seen: readonly SeenFile[]; shared: boolean };
  signal: AbortSignal;
  onOutput(text: string): void;
  limits: ToolLimits;
}

/** The least that a tool needs, which a device has too. */
export interface BareContext {
  readOnly: boolean;
  limits: Pick<ToolLimits, 'resultChars'>;
}

export interface Loaded {
  bytes: Buffer;
  /** False if there is more of the file than was asked for. */
  complete: boolean;
}

/** `overtaken`: the file is no longer as it was loaded, and was left alone. A result says why it failed. */
export type Saved = 'saved' | 'overtaken' | ToolResult;

/** On a device, a call's one file is found and judged before its tool runs. */
export interface DeviceContext extends BareContext {
  file: {
    view: FileView;
    load(maxBytes: number, firstLine: number): Promise<Loaded | Missing | ToolResult>;
    /** @param old What the first `maxBytes` of the file must be. Without it, the file must not exist. */
    save(bytes: Buffer, old: { bytes: Buffer; maxBytes: number } | undefined): Promise<Saved>;
  };
}

export type FileContext = ToolContext | DeviceContext;

export interface Tool<Context = ToolContext> extends ToolDefinition {
  /** Takes the input as the model sent it, or as `input` parsed it. Rejects only if sandboxing itself is broken. */
  run(input: unknown, context: Context): Promise<ToolResult>;
}
