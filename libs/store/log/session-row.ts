import {
  sessionUsage,
  type Budget,
  type Metadata,
  type Mode,
  type PolicyVersions,
  type Quotas,
  type SandboxReport,
  type Session,
  type SessionAgent,
  type SessionResource,
  type SessionStatus,
  type Spend,
} from '#protocol';
import type { Session as Columns } from '../generated/client.ts';

export interface TurnProgress extends Spend {
  steps: number;
}

export interface Lineage {
  /** 1 for the child of a session that has no parent. */
  depth: number;
  /** The session at the top, whose /workspace it shares. */
  rootId: string;
  device: { id: string; name: string } | null;
  /** Those of its MCP servers that `allow_mcp_servers` opens: the ones that all its ancestors name too. */
  mcpServers: { url: string }[];
}

interface TypedColumns {
  resources: SessionResource[];
  lineage: Lineage | null;
  agent: SessionAgent;
  metadata: Metadata;
  mode: Mode;
  budget: Budget | null;
  sandbox: SandboxReport | null;
  status: SessionStatus;
  spend: Spend;
  turnProgress: TurnProgress | null;
}

export type SessionRow = Omit<Columns, keyof TypedColumns | 'inputBytes'> & TypedColumns;

export const sessionRow = (columns: Columns): SessionRow => columns as unknown as SessionRow;

export const SESSION_COLUMNS = `
  s.tenant_id AS "tenantId", s.id, s.agent_id AS "agentId", s.agent_version AS "agentVersion", s.agent,
  s.environment_id AS "environmentId", s.title, s.metadata, s.mode, s.unattended, s.budget, s.is_run AS "isRun", s.sandbox,
  s.created_at AS "createdAt", s.updated_at AS "updatedAt", s.archived_at AS "archivedAt", s.status, s.turn_id AS "turnId",
  s.turn_progress AS "turnProgress", s.last_seq AS "lastSeq", s.replay_from AS "replayFrom", s.queued_inputs AS "queuedInputs",
  s.spend, s.active_ms AS "activeMs", s.running_since AS "runningSince", s.due_at AS "dueAt", s.lease_owner AS "leaseOwner",
  s.lease_epoch AS "leaseEpoch", s.lease_until AS "leaseUntil", s.job_host AS "jobHost", s.running_jobs AS "runningJobs",
  s.harness_id AS "harnessId",
  s.resources, s.vault_ids AS "vaultIds", s.parent_id AS "parentId", s.lineage, s.owed_call_id AS "owedCallId"`;

/** What is read along with a session's lock, so that each step sees the tenant as it is now. */
export interface TenantFacts {
  number: number;
  quotas: Quotas;
  demo: boolean;
  suspended: boolean;
  versions: PolicyVersions;
}

export const isWaiting = (row: Pick<SessionRow, 'status' | 'turnId'>): boolean =>
  row.status === 'idle' && row.turnId !== null;

export const isScripted = (row: SessionRow): boolean => row.agent.model.id === 'demo';

export function activeMs(row: SessionRow, now: Date): number {
  return row.activeMs + (row.runningSince ? Math.max(0, now.getTime() - row.runningSince.getTime()) : 0);
}

export function presentSession(row: SessionRow): Session {
  const now = new Date();
  const usage = sessionUsage(row.spend, activeMs(row, now));
  const durationMs = Math.max(0, (row.archivedAt ?? now).getTime() - row.createdAt.getTime());
  return {
    id: row.id,
    type: 'session',
    status: row.status,
    title: row.title,
    agent: row.agent,
    environment_id: row.environmentId,
    metadata: row.metadata,
    budget: row.budget,
    usage,
    stats: { active_seconds: usage.active_seconds, duration_seconds: durationMs / 1000 },
    resources: row.resources,
    vault_ids: row.vaultIds,
    outcome_evaluations: [],
    async_tools: { type: 'disabled' },
    created_at: row.createdAt.toISOString(),
    updated_at: row.updatedAt.toISOString(),
    archived_at: row.archivedAt?.toISOString() ?? null,
    paddock: {
      mode: row.mode,
      unattended: row.unattended,
      parent_session_id: row.parentId,
      sandbox: row.sandbox ?? { enforcement: null, missing: [] },
      turn_id: row.turnId,
      waiting: isWaiting(row),
      last_seq: row.lastSeq,
      cost_usd: row.spend.cost_usd,
      scripted: isScripted(row),
    },
  };
}
