import type { ContentPart, Effort } from '#agent';
import type { PlanEntry, ApiFormat } from '#protocol';
import type { Launch, Program } from './program.ts';

/** Something that a program wants to do, or has done, in the terms of the tools in `tools.ts`. */
export interface Action {
  /** The program's own id for it. */
  key: string;
  tool: string;
  input: Record<string, unknown>;
}

export type Report =
  /** `fresh` begins a new message. */
  | { kind: 'text' | 'reasoning'; text: string; fresh?: boolean }
  /** `answer` takes null to allow the action this once, or else the reason. It is missing if the program did not ask. */
  | { kind: 'action'; action: Action; answer?: (refusal: string | null) => void }
  | { kind: 'output'; key: string; text: string }
  | { kind: 'result'; key: string; parts: ContentPart[]; isError: boolean }
  | { kind: 'plan'; entries: PlanEntry[] }
  | { kind: 'notice'; code: string; message: string }
  | { kind: 'compacted' }
  /** Once for a prompt and all that was steered into it. */
  | { kind: 'end'; stop: 'end' | 'refusal' }
  | { kind: 'failed'; message: string };

export interface Opening {
  /** Starts the program in the session's sandbox, with these after the command that the operator installed. */
  start(this: void, launch: Launch, onFrame: (frame: unknown) => void): Program;
  report(this: void, report: Report): void;
  /** To resume. If the program cannot find it, a new one is begun. */
  thread: string | null;
  instructions: string;
  /** The workspace has a repository that is not trusted, so the program must load no instructions or skills from files. */
  untrusted: boolean;
  model: { id: string; type: ApiFormat; contextWindow: number; maxOutputTokens: number; effort?: Effort };
  /** The worker, as the sandbox reaches it: models under the providers' own paths, and Paddock's tools at `/mcp`. */
  url: string;
  token: string;
}

/** One thread of an agent program. Failures arrive as reports. Killing its programs closes it. */
export interface Conversation {
  /** Null until the program has named it. */
  readonly thread: string | null;
  readonly takesImages: boolean;
  prompt(parts: ContentPart[]): void;
  /** Only if the protocol `steers`. */
  steer?(parts: ContentPart[]): void;
  interrupt(): void;
}

export interface Protocol {
  name: 'codex-app-server' | 'claude-stream-json' | 'acp' | 'one-shot';
  /** Whether a running prompt can be given another message. */
  steers: boolean;
  /** Whether the model reads the reason that an action's `answer` was given. */
  explainsRefusals: boolean;
  open(this: void, opening: Opening): Promise<Conversation>;
}

export const MCP_SERVER = 'paddock';
export const TOKEN_VARIABLE = 'PADDOCK_SESSION_TOKEN';
/** For a program's own timeouts on what the worker holds back. The worker's limits end such a wait first. */
export const NO_HURRY_MS = 86_400_000;

export const declined = (what: string): Report => ({
  kind: 'notice',
  code: 'harness_declined',
  message: `Paddock declined the harness's ${what}.`,
});

export const threadLost: Report = {
  kind: 'notice',
  code: 'harness_thread_lost',
  message: 'The harness could not find its earlier conversation, and has begun a new one. The workspace is as it was.',
};

/** Programs take a message that begins with one of these signs for a command of their own, which no gate would see. */
export const inert = (parts: ContentPart[]): ContentPart[] =>
  parts.map((part) =>
    part.type === 'text' && /^\s*[/$!]/.test(part.text) ? { ...part, text: `Message:\n${part.text}` } : part,
  );
