import type { Delta, Quotas, SessionEvent } from '#protocol';

export interface SessionRef {
  tenantId: string;
  sessionId: string;
}

/** A session is due, and the worker that ran it last may take it. Otherwise that worker queues it. */
export interface SessionOffer extends SessionRef {
  type: 'offer';
  epoch: number;
  quotas: Quotas;
}

export interface WebhookRef {
  tenantId: string;
  webhookId: string;
}

/** The messages of each queue. */
export interface QueueMessages {
  turns: SessionRef;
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
      questionIds?: string[];
      /** The events that were committed, if they are small. */
      events?: SessionEvent[];
    }
  /** A resource of this kind, such as `finding`, was created, changed or deleted. */
  | { type: 'changed'; kind: string }
  /** Someone's access changed. */
  | { type: 'access' };

/** The notifications of each topic on the bus. */
export interface Notifications {
  tenant: TenantNotification;
  deltas: Delta;
  /** Asks whichever worker runs the session's calls to send their output so far. Every worker listens, on the id `all`. */
  replay: { sessionId: string };
  /** The device's row or its calls have changed. */
  device: { type: 'changed' };
  /** `nudge`: the worker must look at the session before its step ends. `wake`: a session that is tied to the worker is due. */
  worker: (SessionRef & { type: 'nudge' | 'wake' }) | SessionOffer;
}
