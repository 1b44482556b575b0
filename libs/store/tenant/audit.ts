import { newId, storable, type AuditDraft } from '#protocol';
import { Scoped } from '../scope.ts';

export class Audit extends Scoped {
  /** Commits with the change that it describes, or not at all. */
  record({ action, actor, targetId, sessionId, details = {} }: AuditDraft): void {
    this.scope.tx.send(
      'INSERT INTO audit_entries (tenant_id, id, action, actor, target_id, session_id, details) VALUES ($1, $2, $3, $4, $5, $6, $7)',
      [this.tenantId, newId('audit'), action, actor, targetId, sessionId, storable(details)],
    );
  }
}
