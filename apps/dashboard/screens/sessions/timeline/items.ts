import type { EventOf, PlanEntry, ResultEvent } from '#protocol';

/** Text that arrives in pieces. */
export interface Streamed {
  text: string;
  /** The offset that the next piece should have. */
  next: number;
}

export interface Message {
  kind: 'message';
  id: string;
  event: EventOf<'user.message'>;
  state: 'queued' | 'taken' | 'steered';
}

export interface Speech extends Streamed {
  kind: 'reply' | 'reasoning';
  id: string;
  streaming: boolean;
}

export interface Call {
  kind: 'call';
  id: string;
  /** As a policy names it. */
  tool: string;
  input: Record<string, unknown>;
  rule?: string | null;
  unasked?: boolean;
  /** The approval that it waits for. */
  asking?: string;
  answer?: EventOf<'approval.resolved'>;
  startedAt?: string;
  output?: Streamed;
  /** The child or device that it was handed to. */
  away?: EventOf<'tool.waiting'>;
  /** Whether the client has been asked to run it. */
  withClient?: boolean;
  blocks?: EventOf<'network.blocked'>[];
  finding?: EventOf<'finding.submitted'>;
  result?: ResultEvent;
}

export interface Lines extends Pick<EventOf<'monitor.event'>, 'id' | 'job_id' | 'description' | 'lines' | 'dropped'> {
  kind: 'lines';
  at: string;
}

export interface Note {
  kind: 'note';
  id: string;
  about: 'notice' | 'trouble' | 'blocked' | 'person' | 'job';
  text: string;
}

export interface Outputs {
  kind: 'outputs';
  id: string;
  fileIds: string[];
}

export interface Plan {
  kind: 'plan';
  id: string;
  entries: PlanEntry[];
}

export interface TurnEnd {
  kind: 'end';
  id: string;
  event: EventOf<'turn.ended'>;
}

/** A row of the timeline. It is replaced when it changes, so that only its row is drawn again. */
export type Item = Message | Speech | Call | Lines | Note | Outputs | Plan | TurnEnd;
