import type { Actor, Quotas, Role } from '#protocol';
import { hashToken } from '../secrets/sealer.ts';
import { memberActor } from '../tenancy/audit.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';

/** What a caller signed in with. A stream keeps it, to check later whether the caller still has access. */
export type CallerCredential =
  | { type: 'api_key'; id: string }
  | { type: 'login'; id: string; memberId: string }
  | { type: 'operator' };

export interface Caller {
  tenantId: string;
  actor: Actor;
  role: Role;
  credential: CallerCredential;
  suspended: boolean;
  quotas: Quotas;
}

interface KeyRow {
  tenantId: string;
  id: string;
  name: string;
  role: Role;
  createdBy: Actor;
  quotas: Quotas;
  suspended: boolean;
}

const KEY = `
  SELECT k.tenant_id AS "tenantId", k.id, k.name, k.role, k.created_by AS "createdBy", t.suspended_at IS NOT NULL AS suspended, t.quotas
  FROM api_keys k JOIN tenants t ON t.id = k.tenant_id`;

function keyCaller(row: KeyRow | undefined): Caller | null {
  if (!row) return null;
  const { tenantId, id, name, role, createdBy, suspended, quotas } = row;
  // A key acts for the member who made it, even through a chain of keys, so that nobody can use a key to approve their
  // own request.
  const member_id = createdBy.type === 'member' ? createdBy.id : createdBy.member_id;
  const actor: Actor = { type: 'api_key', id, name, ...(member_id && { member_id }) };
  return { tenantId, actor, role, credential: { type: 'api_key', id }, suspended, quotas };
}

/** Finds out who is calling. */
export class Callers extends CrossTenant {
  async byKey(key: string): Promise<Caller | null> {
    return keyCaller(await this.first<KeyRow>(`${KEY} WHERE k.hash = $1`, [hashToken(key)]));
  }

  /** Resolves to null if the login has ended, or if its person is not a member of this tenant. */
  async byLogin(loginId: string, tenantId: string): Promise<Caller | null> {
    const row = await this.first<Pick<KeyRow, 'id' | 'name' | 'role' | 'suspended' | 'quotas'>>(
      `SELECT m.id, m.name, m.role, t.suspended_at IS NOT NULL AS suspended, t.quotas
       FROM logins l JOIN members m ON m.person_id = l.person_id JOIN tenants t ON t.id = m.tenant_id
       WHERE l.id = $1 AND l.expires_at > now() AND m.tenant_id = $2`,
      [loginId, tenantId],
    );
    if (!row) return null;
    const { id: memberId, role, suspended, quotas } = row;
    const credential: CallerCredential = { type: 'login', id: loginId, memberId };
    return { tenantId, actor: memberActor(row), role, credential, suspended, quotas };
  }

  /** A ticket works once: this deletes it. */
  async byTicket(ticket: string): Promise<Caller | null> {
    const row = await this.first<{ tenantId: string; credential: CallerCredential }>(
      'DELETE FROM socket_tickets WHERE hash = $1 AND expires_at > now() RETURNING tenant_id AS "tenantId", credential',
      [hashToken(ticket)],
    );
    return row ? this.current(row) : null;
  }

  /** The caller as they are now, or null if their access has ended. */
  async current({ tenantId, credential }: Pick<Caller, 'tenantId' | 'credential'>): Promise<Caller | null> {
    if (credential.type === 'operator') return null;
    if (credential.type === 'login') {
      const caller = await this.byLogin(credential.id, tenantId);
      return caller?.actor.id === credential.memberId ? caller : null;
    }
    const text = `${KEY} WHERE k.tenant_id = $1 AND k.id = $2`;
    const [row] = await this.services.database.query<KeyRow>({ tenantId }, text, [tenantId, credential.id]);
    return keyCaller(row);
  }
}
