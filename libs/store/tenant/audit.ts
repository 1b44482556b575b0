import { newId, storable, type AuditDraft, type AuditEntry, type AuditQuery, type Page } from '#protocol';
import type { AuditEntry as Columns } from '../generated/client.ts';
import { stored } from '../orm.ts';
import { byId, createdWithin, literally, pageById, toPage } from '../paging.ts';
import { Scoped } from '../scope.ts';

function present(row: Columns): AuditEntry {
  return {
    id: row.id,
    action: row.action,
    actor: stored(row.actor),
    target_id: row.targetId,
    session_id: row.sessionId,
    details: stored(row.details),
    created_at: row.createdAt.toISOString(),
  };
}

/** `approval`, `approval.` and `approval.*` all mean every action of that kind. */
function actionOrKind(given: string) {
  const name = given.replace(/\.\*?$/, '');
  return [{ action: name }, { action: { startsWith: `${literally(name)}.` } }];
}

export class Audit extends Scoped {
  /** Commits with the change that it describes, or not at all. */
  record({ action, actor, targetId, sessionId, details = {} }: AuditDraft): void {
    this.scope.tx.send(
      'INSERT INTO audit_entries (tenant_id, id, action, actor, target_id, session_id, details) VALUES ($1, $2, $3, $4, $5, $6, $7)',
      [this.tenantId, newId('audit'), action, actor, targetId, sessionId, storable(details)],
    );
  }

  async list(query: AuditQuery): Promise<Page<AuditEntry>> {
    const where = {
      tenantId: this.tenantId,
      OR: query.action?.flatMap(actionOrKind),
      actor: query.actor_id === undefined ? undefined : { path: ['id'], equals: query.actor_id },
      targetId: query.target_id,
      sessionId: query.session_id,
      createdAt: createdWithin(query),
    };
    const rows = await this.orm.auditEntry.findMany(pageById(where, query, query.order));
    return toPage(rows.map(present), query, byId);
  }
}
