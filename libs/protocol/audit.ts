import { z } from 'zod';
import { Actor } from './access.ts';
import { Timestamp } from './fields.ts';

export const AuditEntry = z.object({
  id: z.string(),
  action: z.string().describe('Such as call.started, approval.allowed or api_key.created.'),
  actor: Actor,
  target_id: z.string().describe('What was acted on.'),
  session_id: z.string().nullable(),
  details: z.record(z.string(), z.unknown()),
  created_at: Timestamp,
});
export type AuditEntry = z.infer<typeof AuditEntry>;

export interface AuditDraft {
  action: `${string}.${string}`;
  actor: Actor;
  targetId: string;
  sessionId?: string;
  /** Never a secret. */
  details?: Record<string, unknown>;
}
