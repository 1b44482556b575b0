import type { ContentPart, Effort } from '#agent';
import type { PlanEntry, ApiFormat } from '#protocol';
import type { ProgramLaunch, AgentProgram } from './program.ts';

/** A tool call that a program wants to make or has made, translated to one of the tools in `tools.ts`. */
export interface ProgramAction {
  /** The program's own id for the call. */
  key: string;
  tool: string;
  input: Record<string, unknown>;
}

/** What an agent program tells Paddock, in the same form for every protocol. */
export type ProgramEvent =
  | { kind: 'text' | 'reasoning'; text: string; startsMessage?: boolean }
  /** `answer` takes null to allow the action once, or the reason to deny it. It is missing if the program did not ask. */
  | { kind: 'action'; action: ProgramAction; answer?: (refusal: string | null) => void }
  | { kind: 'output'; key: string; text: string }
  | { kind: 'result'; key: string; parts: ContentPart[]; isError: boolean }
  | { kind: 'plan'; entries: PlanEntry[] }
  | { kind: 'notice'; code: string; message: string }
  | { kind: 'compacted' }
  /** Emitted once for a prompt, however many messages were added to it with `steer`. */
  | { kind: 'end'; stop: 'end' | 'refusal' }
  | { kind: 'failed'; message: string };

export interface ConversationOptions {
  /** Starts the program in the session's sandbox. The launch's arguments follow the operator's command. */
  start(this: void, launch: ProgramLaunch, onFrame: (frame: unknown) => void): AgentProgram;
  emit(this: void, event: ProgramEvent): void;
  /** The thread to resume. If the program cannot find it, a new one begins. */
  thread: string | null;
  instructions: string;
  /** The workspace has a repository that is not trusted, so the program must load no instructions or skills from files. */
  untrusted: boolean;
  model: { id: string; type: ApiFormat; contextWindow: number; maxOutputTokens: number; effort?: Effort };
  /** The model proxy's address in the sandbox. It serves models at the providers' paths, and Paddock's tools at `/mcp`. */
  url: string;
  token: string;
}

/** One thread of an agent program. Failures arrive as events. To close the conversation, kill its programs. */
export interface Conversation {
  /** The thread's id. Null until the program has given one. */
  readonly thread: string | null;
  readonly takesImages: boolean;
  prompt(parts: ContentPart[]): void;
  /** Adds a message to the running prompt. Present only if the protocol `steers`. */
  steer?(parts: ContentPart[]): void;
  /** Asks the program to end the prompt. This may fail silently: the caller kills the program if no `end` follows. */
  interrupt(): void;
}

export interface HarnessProtocol {
  name: 'codex-app-server' | 'claude-stream-json' | 'acp' | 'one-shot';
  /** Whether a running prompt can be given another message. */
  steers: boolean;
  /** Whether the program shows its model the reason for which an action was denied. */
  explainsRefusals: boolean;
  open(this: void, options: ConversationOptions): Promise<Conversation>;
}

export const MCP_SERVER = 'paddock';
export const TOKEN_VARIABLE = 'PADDOCK_SESSION_TOKEN';
/** Replaces a program's own timeouts, since the worker may hold a request for long. The worker's limits apply first. */
export const LONG_TIMEOUT_MS = 86_400_000;

export const declined = (what: string): ProgramEvent => ({
  kind: 'notice',
  code: 'harness_declined',
  message: `Paddock declined the harness's ${what}.`,
});

export const threadLost: ProgramEvent = {
  kind: 'notice',
  code: 'harness_thread_lost',
  message: 'The harness could not find its earlier conversation, and has begun a new one. The workspace is as it was.',
};

/** Programs run a message that starts with `/`, `$` or `!` as a command of their own, which would bypass the policy. */
export const escapeCommands = (parts: ContentPart[]): ContentPart[] =>
  parts.map((part) =>
    part.type === 'text' && /^\s*[/$!]/.test(part.text) ? { ...part, text: `Message:\n${part.text}` } : part,
  );
