// For the operator's commands that work on the database itself, while no gateway will start.
import { newId, OPERATOR, type AuditDraft } from '#protocol';
import type { Database } from '../database.ts';
import type { Transaction } from '../transaction.ts';

/** `doctor` reads a database without migrating it. */
export async function hasTable(database: Database, name: string): Promise<boolean> {
  return (await database.query('all tenants', 'SELECT WHERE to_regclass($1) IS NOT NULL', [name])).length > 0;
}

export function auditAsOperator(
  tx: Transaction,
  tenantId: string,
  action: AuditDraft['action'],
  targetId: string,
  details: object,
): void {
  tx.send(
    'INSERT INTO audit_entries (tenant_id, id, action, actor, target_id, details) VALUES ($1, $2, $3, $4, $5, $6)',
    [tenantId, newId('audit'), action, OPERATOR, targetId, details],
  );
}
