export interface SandboxOwner {
  tenantId: string;
  sessionId: string;
  /** From a database sequence, never reused. A root worker derives the tenant's host uid and gid from it. */
  tenantNumber: number;
}

export interface Enforcement {
  level: 'full' | 'partial';
  missing: string[];
}

export interface Command {
  /** Visible in the host's process list, unlike `stdin` and `env`. */
  argv: readonly string[];
  /** Followed by end-of-file. */
  stdin?: string | Buffer;
  /** Added to SANDBOX_VARIABLES. No program on the host starts with them. */
  env?: Readonly<Record<string, string>>;
  /** Must exist. By default `/`, which no earlier command can have removed or locked. */
  cwd?: string;
  /** Mounts the workspace read-only. Home and /tmp stay writable. */
  readOnly: boolean;
  timeoutMs: number;
  signal?: AbortSignal;
  /** The sandbox keeps no output itself. Must not throw. */
  onOutput?: (chunk: Buffer, stream: 'stdout' | 'stderr') => void;
}

export type Outcome =
  /** A program that died of a signal has the code 128 plus the signal's number. */
  | { kind: 'exited'; code: number }
  /** Any part of it may have happened. `lost`: the watchdog fired, or the sandbox was closed or killed from outside. */
  | { kind: 'stopped'; cause: 'timeout' | 'aborted' | 'lost' }
  /** Nothing ran. `lost`: the worker's deadline has passed, or the sandbox is being closed or purged. */
  | { kind: 'not_started'; cause: 'aborted' | 'lost' };

/** A file that the worker writes and the session can only read. */
export interface Capture {
  /** Inside the sandbox. */
  path: string;
  /** Drops whatever is past the cap. */
  write(chunk: Buffer): void;
  /** Rejects if the file could not be written. */
  close(): Promise<void>;
}

export interface Sandbox {
  /** Resolves when the program and all that it started have ended. Rejects only if sandboxing itself is broken. */
  run(command: Command): Promise<Outcome>;
  /** For the output of a command that has started. Older captures are deleted to keep the session's total bounded. */
  openCapture(name: string, maxBytes: number): Capture;
  /** False before the session's first command and after a purge. */
  hasFiles(): Promise<boolean>;
}

export const WORKSPACE = '/workspace';
export const HOME = '/home/agent';
export const CAPTURES = '/var/log/paddock';

/** The whole environment of a command. Nobody is there to page, edit or answer a prompt. */
export const SANDBOX_VARIABLES: Readonly<Record<string, string>> = {
  PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
  HOME,
  USER: 'agent',
  LOGNAME: 'agent',
  SHELL: '/bin/bash',
  LANG: 'C.UTF-8',
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  DEBIAN_FRONTEND: 'noninteractive',
  PYTHONUNBUFFERED: '1',
};
