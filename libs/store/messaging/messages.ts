import type { Delta, SessionEvent, WorkspaceFolder } from '#protocol';

export interface SessionRef {
  tenantId: string;
  sessionId: string;
}

export interface WebhookRef {
  tenantId: string;
  webhookId: string;
}

/** A request to read a workspace, which only a worker may touch. The result goes over the bus to the gateway `asker`. */
export interface WorkspaceRead extends SessionRef {
  /** Matches the result to this request. */
  errandId: string;
  asker: string;
  tenantNumber: number;
  path: string;
  offset: number;
  length: number;
}

export type WorkspaceReadResult =
  | ({ kind: 'folder' } & Pick<WorkspaceFolder, 'entries' | 'truncated'>)
  | { kind: 'file'; size: number; modified_at: string; base64: string }
  | { kind: 'missing' }
  | { kind: 'refused' | 'failed'; reason: string };

/** The messages of each queue. */
export interface QueueMessages {
  turns: SessionRef;
  errands: WorkspaceRead;
  webhooks: WebhookRef;
}

export type TenantNotification =
  /** A session's log grew, or the session was created or deleted. */
  | {
      type: 'session';
      id: string;
      /** Whether the session's entry in a list of sessions has changed. */
      listed: boolean;
      approvalIds: string[];
      jobIds: string[];
      /** The events that were committed, if they are small. */
      events?: SessionEvent[];
    }
  /** Someone's access changed. */
  | { type: 'access' };

/** The notifications of each topic on the bus. */
export interface Notifications {
  tenant: TenantNotification;
  deltas: Delta;
  /** The device's row or its calls have changed. */
  device: { type: 'changed' };
  /** `nudge`: the worker must look at the session before its step ends. `wake`: a session that is tied to the worker is due. */
  worker: SessionRef & { type: 'nudge' | 'wake' };
  answers: { errandId: string; answer: WorkspaceReadResult };
}
