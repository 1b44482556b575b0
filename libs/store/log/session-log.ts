import {
  isQueued,
  newId,
  threadStatusOf,
  toLogEntry,
  type EventDraft,
  type LogEntry,
  type SandboxReport,
  type SessionEvent,
  type SessionResource,
} from '#protocol';
import { audit } from '../tenancy/audit.ts';
import { OPERATOR_TENANT, type QueryScope } from '../tenancy/scope.ts';
import { enqueueSession } from './enqueue.ts';
import { projectOutcomes, type OutcomeRow } from './outcomes.ts';
import { project } from './project.ts';
import { POLICY_VERSIONS, SESSION_COLUMNS, type SessionRow, type TenantFacts } from './session-row.ts';

// The outer query reads the clock, so that `now` is the time after the wait for the lock.
const LOCK = `
  SELECT *, greatest(clock_timestamp()::timestamptz(3), "updatedAt") AS now FROM (
    SELECT ${SESSION_COLUMNS}, json_build_object(
      'number', t.number, 'quotas', t.quotas, 'demo', t.demo, 'suspended', t.suspended_at IS NOT NULL,
      'hasSearch', EXISTS (SELECT FROM search_services WHERE tenant_id IN ($1, '${OPERATOR_TENANT}')),
      'versions', (SELECT to_json(v) FROM (SELECT ${POLICY_VERSIONS}) AS v)) AS tenant
    FROM sessions s JOIN tenants t ON t.id = s.tenant_id
    WHERE s.tenant_id = $1 AND s.id = $2 FOR NO KEY UPDATE OF s) AS locked`;

// A family has one lock besides those of its rows. Whoever has it alone can lock the rows in any order, without a deadlock.
// Children that wait for no child of their own can share it. Each then locks its own row, and at most its ancestors'
// after that, from the bottom up.
const LOCK_FAMILY = `
  SELECT shared, CASE WHEN shared THEN pg_advisory_xact_lock_shared(key) ELSE pg_advisory_xact_lock(key) END FROM (
    SELECT hashtextextended('family of ' || $1 || ' ' || coalesce(lineage ->> 'rootId', id), 0) AS key,
      $3 AND parent_id IS NOT NULL
        AND NOT EXISTS (SELECT FROM sessions WHERE tenant_id = $1 AND parent_id = $2 AND owed_call_id IS NOT NULL) AS shared
    FROM sessions WHERE tenant_id = $1 AND id = $2) AS family`;

/** How to take the family's lock. `held`: the transaction has it already. */
export type FamilyLock = 'exclusive' | 'shared if possible' | 'held';

/** A transaction that shares its family's lock has come to something that needs it alone. It must be run again. */
export class ExclusiveLockNeeded extends Error {}

const INSERT_EVENTS = `
  INSERT INTO events (tenant_id, session_id, created_at, seq, id, type, turn_id, processed_at, body, private, size)
  SELECT $1, $2, $3, seq, id, type, turn_id, processed_at, body::json, private::json, octet_length(body)
  FROM unnest($4::int[], $5::text[], $6::text[], $7::text[], $8::timestamptz[], $9::text[], $10::text[])
    AS e (seq, id, type, turn_id, processed_at, body, private)`;

const UPDATE_PROGRESS = `
  UPDATE sessions SET status = $3, turn_id = $4, turn_progress = $5, last_seq = $6, replay_from = $7, queued_inputs = $8,
    spend = $9, active_ms = $10, running_since = $11,
    due_at = $12, lease_owner = $13, lease_epoch = $14, lease_until = $15, sandbox = $16, harness_worker = $17,
    updated_at = $18, archived_at = $19, running_jobs = $20, harness_id = $21, last_outcome = $22, last_worker = $23
  WHERE tenant_id = $1 AND id = $2`;

const UPDATE_SETTINGS = `
  UPDATE sessions SET title = $3, metadata = $4, agent = $5, budget = $6, mode = $7, unattended = $8, resources = $9,
    vault_ids = $10
  WHERE tenant_id = $1 AND id = $2`;

const UPDATE_OUTCOMES = 'UPDATE sessions SET outcomes = $3 WHERE tenant_id = $1 AND id = $2';

/** Events up to this total size are sent in their notification, which saves each reader a query. */
const INLINE_EVENT_CHARS = 6000;

/** A session that has been quiet for longer goes to the queue, since its last worker may well be gone. */
const WARM_MS = 60_000;

/** Keeps a table that derives from the log in step with it, in the transaction that appends the entry. */
export interface Projection {
  onAppend(session: SessionRow, entry: LogEntry): void;
}

/**
 * A session whose row is locked. This is the only way to append to its log, so sequence numbers have no gaps and commit
 * in order. An appended event changes `session` at once, and is written when the transaction commits.
 */
export class SessionLog {
  /** The entries that this transaction has appended. They are not in the table yet. */
  readonly appended: LogEntry[] = [];
  private row: SessionRow;

  private constructor(
    private readonly scope: QueryScope,
    private readonly projections: Projection[],
    private readonly before: SessionRow,
    readonly tenant: TenantFacts,
    /** The database's clock. Leases and deadlines are measured by no other. */
    readonly now: Date,
    /** Whether the session's relatives may be changing meanwhile. */
    readonly sharesFamily: boolean,
  ) {
    this.row = before;
    scope.tx.beforeCommit(() => this.write());
  }

  static async lock(
    scope: QueryScope,
    sessionId: string,
    projections: Projection[],
    family: FamilyLock,
  ): Promise<SessionLog | null> {
    const key = [scope.tenantId, sessionId];
    const [[taken], [found]] = await Promise.all([
      family === 'held' ? [] : scope.tx.query<{ shared: boolean }>(LOCK_FAMILY, [...key, family !== 'exclusive']),
      scope.tx.query<SessionRow & { now: Date; tenant: TenantFacts }>(LOCK, key),
    ]);
    if (!found) return null;
    const { now, tenant, ...row } = found;
    return new SessionLog(scope, projections, row, tenant, now, taken?.shared ?? false);
  }

  get session(): Readonly<SessionRow> {
    return this.row;
  }

  get leased(): boolean {
    return this.row.leaseUntil !== null && this.row.leaseUntil > this.now;
  }

  append(draft: EventDraft): LogEntry {
    // The clients of a session with a roster count it among its threads.
    const asThread = this.row.agent.multiagent && threadStatusOf(draft, this.row);
    if (asThread) this.appendCopy(asThread);
    const seq = this.row.lastSeq + 1;
    const turnId = draft.type === 'turn.started' ? newId('turn') : this.row.turnId;
    const entry = toLogEntry(draft, { seq, turnId, now: this.now });
    const outcomes = projectOutcomes(this.row.outcomes, entry.event);
    this.row = {
      ...this.row,
      ...project(this.row, entry.event, this.now),
      outcomes,
      lastSeq: seq,
      updatedAt: this.now,
    };
    if (entry.audit) audit(this.scope, { ...entry.audit, sessionId: this.row.id });
    for (const projection of this.projections) projection.onAppend(this.row, entry);
    this.appended.push(entry);
    return entry;
  }

  /** Shows clients an event of a thread below this session, under the same id. */
  crossPost({ paddock, processed_at: _at, ...fields }: SessionEvent, threadId: string): LogEntry {
    const { seq: _seq, turn_id: _turn, ...own } = paddock;
    return this.appendCopy({ session_thread_id: threadId, ...fields, paddock: own } as EventDraft);
  }

  /** A copy changes nothing of this session: the loop and the projections skip it, and it has a type of its own for queries. */
  private appendCopy(draft: EventDraft): LogEntry {
    const seq = this.row.lastSeq + 1;
    const entry = toLogEntry(draft, { seq, turnId: this.row.turnId, now: this.now });
    entry.event.paddock.cross_posted = true;
    this.row = { ...this.row, lastSeq: seq, updatedAt: this.now };
    this.appended.push(entry);
    return entry;
  }

  /** The resources reach the sandbox when the next turn begins. */
  setResources(resources: SessionResource[]): void {
    this.row = { ...this.row, resources, updatedAt: this.now };
  }

  /** For a fork, whose inherited events no projection sees. */
  setOutcomes(outcomes: OutcomeRow[]): void {
    this.row = { ...this.row, outcomes };
  }

  /** The new epoch fences off the lease's previous holder. */
  takeLease(workerId: string, leaseMs: number): void {
    const leaseUntil = new Date(this.now.getTime() + leaseMs);
    this.row = { ...this.row, leaseOwner: workerId, leaseEpoch: this.row.leaseEpoch + 1, leaseUntil, lastWorker: null };
  }

  setSandbox(sandbox: SandboxReport): void {
    this.row = { ...this.row, sandbox };
  }

  /** Asks for a worker, although no event has arrived. */
  makeDue(): void {
    if (!this.row.dueAt || this.row.dueAt > this.now) this.row = { ...this.row, dueAt: this.now };
  }

  /** The caller must have read every event first. Otherwise an input could be left that no worker is due to handle. */
  releaseLease(dueAt: Date | null, lastWorker: string | null): void {
    this.row = { ...this.row, leaseOwner: null, leaseUntil: null, dueAt, lastWorker };
  }

  /** Asks a worker to check the session now. By default that is the one that runs the session, if any does. */
  notifyWorker(worker = this.row.harnessWorker ?? this.row.leaseOwner): void {
    const { tenantId, id: sessionId } = this.row;
    if (worker)
      this.scope.tx.afterCommit(() => this.scope.bus.publish('worker', worker, { type: 'nudge', tenantId, sessionId }));
  }

  private write(): void {
    const { row, scope } = this;
    if (row === this.before) return;
    const { tenantId, id: sessionId, leaseEpoch: epoch, harnessWorker } = row;
    const progress = [row.status, row.turnId, row.turnProgress, row.lastSeq, row.replayFrom, row.queuedInputs];
    const totals = [row.spend, row.activeMs, row.runningSince];
    const lease = [row.dueAt, row.leaseOwner, epoch, row.leaseUntil, row.sandbox, harnessWorker];
    const rest = [row.updatedAt, row.archivedAt, row.runningJobs, row.harnessId, row.lastOutcome, row.lastWorker];
    scope.tx.send(UPDATE_PROGRESS, [tenantId, sessionId, ...progress, ...totals, ...lease, ...rest]);
    if (this.has('session.updated') || row.resources !== this.before.resources) {
      const settings = [row.title, row.metadata, row.agent, row.budget, row.mode, row.unattended];
      scope.tx.send(UPDATE_SETTINGS, [tenantId, sessionId, ...settings, JSON.stringify(row.resources), row.vaultIds]);
    }
    if (row.outcomes !== this.before.outcomes)
      scope.tx.send(UPDATE_OUTCOMES, [tenantId, sessionId, JSON.stringify(row.outcomes)]);
    if (row.dueAt && !this.leased && !this.tenant.suspended) {
      const isWarm = this.now.getTime() - this.before.updatedAt.getTime() < WARM_MS;
      const warmWorker = isWarm ? this.before.lastWorker : null;
      const due = { tenantId, sessionId, epoch, harnessWorker, warmWorker, quotas: this.tenant.quotas };
      const delayMs = row.dueAt.getTime() - this.now.getTime();
      scope.tx.afterCommit(() => enqueueSession(scope, due, delayMs));
    }
    if (this.has('user.interrupt')) this.notifyWorker();
    if (this.appended.length > 0) this.writeEvents();
  }

  private writeEvents(): void {
    const { tx, bus, tenantId } = this.scope;
    const events = this.appended.map(({ event }) => event);
    const bodies = events.map((event) => JSON.stringify(event));
    tx.send(INSERT_EVENTS, [
      tenantId,
      this.row.id,
      this.now,
      events.map((event) => event.paddock.seq),
      events.map((event) => event.id),
      events.map((event) => (event.paddock.cross_posted ? 'cross_posted' : event.type)),
      events.map((event) => event.paddock.turn_id),
      events.map((event) => (isQueued(event) ? null : event.processed_at)),
      bodies,
      this.appended.map((entry) => (entry.private === undefined ? null : JSON.stringify(entry.private))),
    ]);
    const listed = this.row.status !== this.before.status || events.some(({ type }) => type.startsWith('session.'));
    const approvalIds = events.flatMap((event) =>
      event.type === 'approval.requested' || event.type === 'approval.resolved' ? event.approval_id : [],
    );
    const jobIds = events.flatMap((event) => ('job_id' in event ? event.job_id : []));
    const questionIds = events.flatMap((event) => ('question_id' in event ? event.question_id : []));
    const isSmall = bodies.reduce((chars, body) => chars + body.length, 0) <= INLINE_EVENT_CHARS;
    const notification = {
      type: 'session',
      id: this.row.id,
      listed,
      approvalIds,
      jobIds,
      ...(questionIds.length > 0 && { questionIds }),
      ...(isSmall && { events }),
    } as const;
    tx.afterCommit(() => bus.publish('tenant', tenantId, notification));
  }

  private has(type: EventDraft['type']): boolean {
    return this.appended.some(({ event }) => event.type === type);
  }
}
