import type { Actor, AuditDraft, AuditEntry, AuditQuery, Member, Page } from '#protocol';
import { newId, storable } from '#protocol';
import type { AuditEntry as Columns } from '../generated/client.ts';
import { stored } from '../postgres/orm.ts';
import { createdWithin, literally, pageById, presentPage } from './paging.ts';
import { Scoped, type QueryScope } from './scope.ts';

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

export const memberActor = ({ id, name }: Pick<Member, 'id' | 'name'>): Actor => ({ type: 'member', id, name });

/** The entry commits with the change that it describes, or not at all. */
export function audit({ tx, tenantId }: Pick<QueryScope, 'tx' | 'tenantId'>, draft: AuditDraft): void {
  const { action, actor, targetId, sessionId, details = {} } = draft;
  tx.send(
    'INSERT INTO audit_entries (tenant_id, id, action, actor, target_id, session_id, details) VALUES ($1, $2, $3, $4, $5, $6, $7)',
    [tenantId, newId('audit'), action, actor, targetId, sessionId, storable(details)],
  );
}

export class Audit extends Scoped {
  record(draft: AuditDraft): void {
    audit(this.scope, draft);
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
    return presentPage(rows, query, present);
  }
}
