import type { Policies } from '#policy';
import { ApiError, newId, type Actor, type AuditDraft, type TerminalEnd } from '#protocol';
import type { Settings } from '#settings';
import type { SessionLog, TenantTx } from '#store';
import { policiesInForce } from './approvals/policies.ts';
import { lockSession, refuseIfArchived } from './checks.ts';
import { place, runnerProblem } from './placement.ts';
import { requireSandbox } from './self-hosted/checks.ts';

const MAX_SESSION_TERMINALS = 4;

export interface TerminalRef {
  id: string;
  sessionId: string;
  actor: Actor;
}

export function refuseIfTerminalsForbidden({ terminalProblem }: Policies): void {
  if (terminalProblem) throw new ApiError('forbidden', terminalProblem);
}

async function refuseIfTooMany(tx: TenantTx, sessionId: string, settings: Settings): Promise<void> {
  const sessions = await tx.terminals.lockAndListSessions();
  if (sessions.filter((id) => id === sessionId).length >= MAX_SESSION_TERMINALS)
    throw new ApiError('limit_reached', `A session may have ${MAX_SESSION_TERMINALS} terminals open. Close one.`);
  const most = settings.PADDOCK_MAX_TENANT_TERMINALS;
  if (sessions.length >= most)
    throw new ApiError(
      'limit_reached',
      `A tenant may have ${most} terminals open (PADDOCK_MAX_TENANT_TERMINALS). Close one.`,
    );
}

/** A session that has run nothing yet gets its runner here. */
async function requireRunner(tx: TenantTx, log: SessionLog) {
  const stored = await tx.placements.of(log.session.id);
  if (!stored) throw new Error('A locked session has no placement');
  const placement = place(tx, log, stored, log.session.turnId !== null);
  const problem = runnerProblem(placement);
  if (problem) throw new ApiError('unavailable', problem.message);
  return placement;
}

/** Records that a terminal is open, and returns what its shell is started with. */
export async function openTerminal(tx: TenantTx, sessionId: string, actor: Actor, settings: Settings) {
  const log = await lockSession(tx, sessionId);
  const { lineage, mode, turnId } = log.session;
  refuseIfArchived(log);
  requireSandbox(log.session, 'A terminal');
  if (lineage)
    throw new ApiError(
      'child_session',
      `A child session has no terminal. Open one in ${lineage.rootId}, whose workspace it shares.`,
    );
  if (await tx.rewinds.isUnderWay(sessionId))
    throw new ApiError('unavailable', 'The session is being rewound. Try again in a moment.');
  refuseIfTerminalsForbidden(await policiesInForce(tx, log.tenant.versions));
  await refuseIfTooMany(tx, sessionId, settings);
  const placement = await requireRunner(tx, log);
  const [id, read_only] = [newId('term'), mode === 'read_only'];
  const audit = { action: 'terminal.opened', actor, targetId: id, details: { read_only } } as const;
  log.append({ type: 'terminal.opened', terminal_id: id, actor, read_only, audit });
  const quota = log.tenant.quotas.sandbox ?? {};
  return { id, sessionId, actor, readOnly: read_only, placement, quota, inTurn: turnId !== null };
}
export type OpenedTerminal = Awaited<ReturnType<typeof openTerminal>>;

/** Records a terminal's end, once. If its session has been deleted, only the audit trail has it. */
export async function closeTerminal(tx: TenantTx, { id, sessionId, actor }: TerminalRef, end: TerminalEnd) {
  const audit: AuditDraft = { action: 'terminal.closed', actor, targetId: id, details: { ...end } };
  const log = await tx.sessions.lock(sessionId);
  if (!log) tx.audit.record({ ...audit, sessionId });
  else if (await tx.terminals.get(sessionId, id))
    log.append({ type: 'terminal.closed', terminal_id: id, actor, ...end, audit });
}
