import { FRESH_SHELL, type Permission, type ShellState } from '#policy';
import type {
  Actor,
  ApprovalStatus,
  CallOutcome,
  LogEntry,
  PlanEntry,
  Push,
  SeenFile,
  Spend,
  StopDetails,
  TurnLimits,
} from '#protocol';
import type { AssistantPart, CallResult, ContentPart, Failure, Message, Opaque } from './model.ts';
import { NO_HARNESS, type HarnessState } from './harness-state.ts';
import { NO_JOBS, type JobsState } from './jobs.ts';
import type { Situation } from './situation.ts';
import { NO_FILES, type SeenFiles } from './seen-files.ts';
import type { Answer, McpTool, Origin, Subject } from './tool.ts';

/** A message that no turn has taken up yet. */
export interface Input {
  id: string;
  parts: ContentPart[];
  /** Who sent it or, for the task of a child session, who sent the messages of its parent's turn. */
  requesters: Actor[];
  steer: boolean;
  readOnly: boolean;
  /** Set for the goal of a run. */
  limits: TurnLimits | null;
  /** An interrupt came after it, before any turn had begun. */
  interrupted: boolean;
}

export interface Refused {
  outcome: CallOutcome;
  text: string;
  rule?: string | null;
}

export interface Call {
  id: string;
  /** As the model knows the tool. */
  name: string;
  input: Record<string, unknown>;
  /** What the model wrote, if it made this call through another tool, or with other arguments. */
  via?: Pick<Call, 'name' | 'input'>;
  origin: Origin | null;
  /** A custom call that clients have not been shown, since they would run it at once. */
  queued: boolean;
  pushes: Push[];
  /** Set if the call was turned down as soon as it was made. */
  refused: Refused | null;
  approval: { id: string; status: ApprovalStatus; questions: string[]; by: Actor | null; reason: string | null } | null;
  /** An agent program has done it already. */
  unasked?: true;
  asks: number;
  starts: number;
  /** Starts that are known to have come to nothing, and are not among `starts`. */
  putOff?: number;
  /** It was handed to a child session or a device. */
  away: boolean;
  /** The turn's `activeMs` when it was handed to a child. */
  delegatedAtMs?: number;
  /** Came from whoever ran it elsewhere, and is not its result yet. */
  answer: Answer | null;
  result: CallResult | null;
}

/** A call that the sandbox kept from a host. */
export interface Block extends Pick<Call, 'name' | 'input'> {
  callId: string;
  /** The escalation whose question it paid for. */
  spentBy: string | null;
}

/** The approval of a call whose program had been closed. It stands for the same call once more. */
export type Permit = Pick<Call, 'name' | 'input' | 'approval'>;

/** What a repository said when it was cloned. Paths are relative to it. */
export interface RepositoryNotes {
  branch: string | null;
  instructions: { path: string; text: string; whole: boolean }[];
  /** The instruction files of its folders. */
  nested: string[];
  moreNested: boolean;
  skills: { name: string; path: string; description: string }[];
}

/** What a session's MCP servers, skills, resources and vaults add to its requests. */
export interface Provisions {
  /** Follows the agent's instructions. */
  briefing: string;
  mcpTools: McpTool[];
  /** Those of them of which the policy denies every call, as the model would know them. */
  deniedTools?: string[];
  /** By the id of their resource. */
  repositories?: Record<string, RepositoryNotes>;
  /** Where a new shell starts, if not in the workspace's own folder. */
  startIn?: string;
}

/**
 * `new_images` and `new_content` are what the provider has not accepted yet. `images` are all in the conversation, and
 * `recent` is those and the new content.
 */
export type Withheld = 'nothing' | 'new_images' | 'new_content' | 'images' | 'recent';

/** How requests differ for the rest of a turn, after the provider turned one down. */
export interface Remedies {
  /** The most tokens of history to send, after an overflow. */
  ceiling: number | null;
  overflows: number;
  /** The model's limits as the provider's refusals have shown them, where they are lower than was thought. */
  contextWindow?: number;
  maxOutputTokens?: number;
  unsigned: boolean;
  /** Left out on trial. If the request then succeeds, it is left out for good. */
  withheld: Withheld;
}

export interface Turn {
  id: string;
  readOnly: boolean;
  /** Set in a run. */
  limits: TurnLimits | null;
  requesters: Actor[];
  /** The index in the history of the turn's first message. */
  firstMessage: number;
  steps: number;
  spend: Spend;
  /** Time that counts toward the timeout, up to `runningSince`. */
  activeMs: number;
  runningSince: number | null;
  /** The calls that clients were last told the turn waits on, or null if an answer has come since. */
  waitingOn: string[] | null;
  retryAt: number | null;
  /** When the call at the head of `calls` could first have run. */
  progressAt: number;
  warnedOfWriters: boolean;
  prepared: boolean;
  /** The outputs folder may have changed. */
  uncollected: boolean;
  blocks: Block[];
  permits: Permit[];
  /** Why its harness cannot go on. */
  fatal: string | null;
  interrupted: boolean;
  request: { id: string; model: string; purpose: 'step' | 'compaction' } | null;
  /** The parts of the reply whose events are being read. */
  reply: AssistantPart[];
  lastText: string | null;
  /** The calls of the last reply, until all have their results. */
  calls: Call[];
  /** The last request's failure, until something is done about it. */
  failure: Failure | null;
  failures: number;
  /** How many of those failures were replies that could not be used. */
  invalidReplies: number;
  cutOffs: number;
  /** How many replies have reached the output limit with nothing but thinking in them. */
  overthought: number;
  /** The fallback model that the turn has moved to. */
  fallback: string | null;
  remedies: Remedies;
  compacted: boolean;
  finished: 'completed' | 'refused' | null;
  stopDetails: StopDetails | null;
}

/** What a session's log adds up to. */
export interface State {
  seq: number;
  history: readonly Message[];
  /** How many messages of the history the provider has accepted. */
  accepted: number;
  /** The provider's count of those, prompt and tools included. */
  acceptedTokens: number | null;
  queued: Input[];
  turn: Turn | null;
  /** What a turn that no message starts takes over from the one before. */
  last: Pick<Turn, 'readOnly' | 'requesters'>;
  /** Whether a budget stopped the last turn, and has been changed since. */
  budget: 'open' | 'reached' | 'changed';
  jobs: JobsState;
  harness: HarnessState;
  shell: ShellState;
  files: SeenFiles;
  provisions: Provisions;
  /** Null before the first turn. */
  situation: Situation | null;
  /** The date that the model was last told, if that is not the one in its prompt. */
  laterDay: string | null;
  plan: PlanEntry[];
  /** The codes of the notices given so far. */
  notices: string[];
}

export type InTurn = State & { turn: Turn };

export const EMPTY_STATE: State = {
  seq: 0,
  history: [],
  accepted: 0,
  acceptedTokens: null,
  queued: [],
  turn: null,
  last: { readOnly: false, requesters: [] },
  budget: 'open',
  jobs: NO_JOBS,
  harness: NO_HARNESS,
  shell: FRESH_SHELL,
  files: NO_FILES,
  provisions: { briefing: '', mcpTools: [] },
  situation: null,
  laterDay: null,
  plan: [],
  notices: [],
};

/** How the gate saw a call, from which it can be judged again. */
interface Sighting {
  shell: ShellState;
  permission: Permission;
  /** If the policy judged something other than the event's tool and input. */
  subject?: Omit<Subject, 'shell'>;
}

interface MadeCall extends Sighting {
  opaque?: Opaque;
  refused?: Refused;
  /** The tool's name for the model, if it has another in the event. */
  alias?: string;
  via?: Call['via'];
  pushes?: Push[];
  /** From a permit. */
  approval?: Call['approval'];
}

/** What the model gets in place of the event's content, such as the files that it names. */
interface Resolved {
  parts?: ContentPart[];
}

/** People's messages that a compaction keeps word for word, ahead of its summary. */
export interface KeptRequests {
  /** Those of earlier turns. */
  earlier: Message[];
  own: Message[];
}

/** Set once an agent program has been given the history. */
export interface Told {
  thread: string | null;
  compacted: boolean;
}

/** The private part of each event that has one. It is a stored format: fields may be added, never changed. */
export interface Private {
  'user.message': Resolved & { limits?: TurnLimits; requesters?: Actor[] } & Pick<Provisions, 'repositories'>;
  'turn.started': { situation?: Situation; laterDay?: string };
  'user.custom_tool_result': Resolved;
  'turn.prepared': { provisions?: Provisions };
  'agent.message': { opaque?: Opaque };
  'agent.thinking': { opaque?: Opaque };
  'agent.tool_use': MadeCall;
  'agent.mcp_tool_use': MadeCall;
  'tool.queued': MadeCall;
  'agent.custom_tool_use': Sighting;
  'tool.answered': Answer;
  'turn.ended': { activeMs?: number };
  'agent.tool_result': {
    shell?: ShellState;
    fileSeen?: SeenFile;
    jobSeen?: string;
    outputs?: boolean;
    permit?: Permit;
  };
  'harness.started': { fingerprint: string };
  /** For a background job, whose lines are no events. */
  'job.ended': { lastLines?: string[] };
  'approval.requested': Sighting & { questions: string[]; blockedCallId?: string };
  'span.model_request_end': { told?: Told } & (
    | {
        kind: 'replied';
        origin: string;
        stop: 'end' | 'cut_off' | 'refusal' | 'paused';
        stopDetails?: StopDetails;
        tokens: number | null;
      }
    | { kind: 'summarised'; summary: string; keptFrom: number; requests?: KeptRequests }
    | { kind: 'failed'; failure: Failure }
    | { kind: 'abandoned' }
  );
  notice: { remedies?: Remedies; putOff?: string };
  /** A shortcut only, since the events before it add up to the same. See snapshot.ts. */
  'agent.thread_context_compacted': { version: number; state: State };
}

export const privateOf = <Type extends keyof Private>(entry: LogEntry, _event: { type: Type }) =>
  (entry.private ?? {}) as Private[Type];
