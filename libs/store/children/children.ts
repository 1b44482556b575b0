import { budgetUsd, found, roundUsd, type Actor, type EventOf, type EventType, type Turn } from '#protocol';
import { Approvals } from '../approvals/approvals.ts';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRow } from '../log/session-row.ts';
import type { Sessions } from '../sessions/sessions.ts';
import { Scoped, type QueryScope } from '../tenancy/scope.ts';

type Relative = Pick<SessionRow, 'id' | 'parentId' | 'owedCallId' | 'budget' | 'spend' | 'status' | 'turnId'>;

const family = (filter: string): string => `
  WITH RECURSIVE family AS (
    SELECT id, parent_id, owed_call_id, budget, spend, status, turn_id FROM sessions WHERE tenant_id = $1 AND id = $2
    UNION ALL
    SELECT s.id, s.parent_id, s.owed_call_id, s.budget, s.spend, s.status, s.turn_id
    FROM family JOIN sessions s ON s.tenant_id = $1 AND s.parent_id = family.id ${filter})
  SELECT id, parent_id AS "parentId", owed_call_id AS "owedCallId", budget, spend, status, turn_id AS "turnId" FROM family`;

const FAMILY = { all: family(''), open: family('AND s.owed_call_id IS NOT NULL') };

const TURNS_UNDER = `
  WITH RECURSIVE below AS (
    SELECT body ->> 'child_session_id' AS id FROM events
    WHERE tenant_id = $1 AND session_id = $2 AND turn_id = $3 AND type = 'tool.waiting'
    UNION ALL
    SELECT s.id FROM below JOIN sessions s ON s.tenant_id = $1 AND s.parent_id = below.id)
  SELECT t.session_id, t.id FROM below JOIN turns t ON t.tenant_id = $1 AND t.session_id = below.id ORDER BY t.id LIMIT $4`;

/**
 * A child is open from its start until it has answered its parent. It answers only after its own children have answered.
 * The lock of any session in a family keeps the whole family from changing.
 */
export class Children extends Scoped {
  private readonly locked = new Map<string, SessionLog>();

  constructor(
    scope: QueryScope,
    private readonly sessions: Sessions,
  ) {
    super(scope);
  }

  /** Locks a relative of a session that is locked already. A second call with the same id returns the same log. */
  async lock(id: string): Promise<SessionLog> {
    const log = this.locked.get(id) ?? found(await this.sessions.lock(id), 'session', id);
    this.locked.set(id, log);
    return log;
  }

  /** The session's descendants. */
  async descendants(id: string, which: keyof typeof FAMILY): Promise<Relative[]> {
    return (await this.family(id, which)).filter((relative) => relative.id !== id);
  }

  async lockDescendants({ session }: SessionLog, which: keyof typeof FAMILY): Promise<SessionLog[]> {
    return Promise.all((await this.descendants(session.id, which)).map(({ id }) => this.lock(id)));
  }

  /** The turns of the children that this turn started, and of their descendants. */
  turnsUnder({ session_id, id }: Turn, limit: number): Promise<Pick<Turn, 'session_id' | 'id'>[]> {
    return this.query(TURNS_UNDER, [session_id, id, limit]);
  }

  /** Records the parent's call that the child must answer, which opens the child. Null closes it. */
  setOwedCall({ session }: SessionLog, callId: string | null): void {
    const text = 'UPDATE sessions SET owed_call_id = $3 WHERE tenant_id = $1 AND id = $2';
    this.send(text, [session.id, callId]);
  }

  /**
   * Interrupts the session's open children, or only those of `callIds`, and their descendants. This cannot be left to the
   * session's next step, which may be waiting for the worker slot that a child holds.
   */
  async interrupt({ session }: SessionLog, actor: Actor, callIds?: string[]): Promise<void> {
    const open = await this.descendants(session.id, 'open');
    const stopped = new Set<string>();
    // Parents come before their children.
    for (const { id, parentId, owedCallId } of open) {
      const chosen = !callIds || callIds.some((callId) => callId === owedCallId) || stopped.has(parentId ?? '');
      if (!chosen) continue;
      stopped.add(id);
      const child = await this.lock(id);
      if ((await this.lastEvent(child, 'user.interrupt')) ?? (await this.lastEvent(child, 'turn.ended'))) continue;
      child.append({ type: 'user.interrupt', paddock: { actor } });
      await new Approvals(this.scope).cancelAll(child, actor, "The parent session's turn was ended.");
    }
  }

  /** How much the child may spend in total before its family has used up the root session's budget. */
  async ceilingUsd({ session }: SessionLog): Promise<number | undefined> {
    if (!session.lineage) return undefined;
    const { rootId } = session.lineage;
    const open = await this.family(rootId, 'open');
    const budget = open.find(({ id }) => id === rootId)?.budget;
    if (!budget) return undefined;
    const others = open.reduce((sum, { id, spend }) => sum + (id === session.id ? 0 : (spend.cost_usd ?? Infinity)), 0);
    return Math.max(0, roundUsd(budgetUsd(budget) - others));
  }

  /** A child's last event of a type, including those that this transaction has appended. */
  async lastEvent<Type extends EventType>(child: SessionLog, type: Type) {
    type Entry = { event: EventOf<Type>; private?: unknown };
    const fresh = child.appended.findLast(({ event }) => event.type === type) as Entry | undefined;
    if (fresh) return fresh;
    const text = `SELECT body AS event, private FROM events
      WHERE tenant_id = $1 AND session_id = $2 AND type = $3 ORDER BY seq DESC LIMIT 1`;
    return this.first<Entry>(text, [child.session.id, type]);
  }

  private family(id: string, which: keyof typeof FAMILY): Promise<Relative[]> {
    return this.query(FAMILY[which], [id]);
  }
}
