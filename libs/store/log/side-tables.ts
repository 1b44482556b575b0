import { randomInt } from 'node:crypto';
import {
  shorten,
  type EventOf,
  type LogEntry,
  type SessionEvent,
  type TurnOutcome,
  type WebhookSubject,
} from '#protocol';
import type { Scope } from '../scope.ts';
import { Audit } from '../tenant/audit.ts';
import { withdrawDeviceCall } from '../tenant/device-calls.ts';
import { Webhooks, type Report } from '../tenant/webhooks.ts';
import type { SessionRow } from './session-row.ts';
import { writeJobRow } from './job-rows.ts';

const USAGE_SHARDS = 16;
const NAME_CHARS = 80;
const DETAIL_CHARS = 300;

/** Keeps the tables that derive from the log in step with it, in the transaction that appends the entry. */
export function writeSideTables(scope: Scope, session: SessionRow, { event, ...entry }: LogEntry): void {
  const { tx, tenantId } = scope;
  const { turn_id: turnId } = event.paddock;
  const at = event.processed_at;
  if (entry.audit) new Audit(scope).record({ ...entry.audit, sessionId: session.id });
  for (const report of reportsOf(session, event)) new Webhooks(scope).announce(report);
  switch (event.type) {
    case 'turn.started':
      tx.send('INSERT INTO turns (tenant_id, session_id, id, mode, started_at) VALUES ($1, $2, $3, $4, $5)', [
        tenantId,
        session.id,
        turnId,
        event.mode,
        at,
      ]);
      return takeUp(scope, session, event);
    case 'turn.steered':
      return takeUp(scope, session, event);
    case 'turn.ended': {
      const { outcome, message, steps, usage, cost_usd } = event;
      return tx.send(
        'UPDATE turns SET outcome = $4, message = $5, progress = $6, ended_at = $7 WHERE tenant_id = $1 AND session_id = $2 AND id = $3',
        [tenantId, session.id, turnId, outcome, message, { steps, usage, cost_usd }, at],
      );
    }
    case 'span.model_request_end':
      return meter(scope, session, event);
    case 'tool.withdrawn':
      return withdrawDeviceCall(scope, event.tool_use_id);
    case 'job.started':
    case 'monitor.event':
    case 'job.ended':
      return writeJobRow(scope, session, event);
    case 'approval.requested': {
      const { id: _id, type: _type, processed_at: _at, paddock: _place, approval_id, ...question } = event;
      const agent = { id: session.agent.id, name: session.agent.name };
      return tx.send(
        `INSERT INTO approvals (tenant_id, id, session_id, turn_id, tool_use_id, agent, question, context, expires_at, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
        [
          tenantId,
          approval_id,
          session.id,
          turnId,
          event.tool_use_id,
          agent,
          question,
          entry.private,
          event.expires_at,
          at,
        ],
      );
    }
    case 'approval.resolved':
      // The session's lock already makes the first answer win. Should that ever fail, a trigger refuses the second.
      return tx.send(
        'UPDATE approvals SET status = $3, decided_by = $4, reason = $5, grant_id = $6, decided_at = $7 WHERE tenant_id = $1 AND id = $2',
        [tenantId, event.approval_id, event.status, event.decided_by, event.reason, event.grant_id, at],
      );
    default:
  }
}

function takeUp({ tx, tenantId }: Scope, session: SessionRow, event: EventOf<'turn.started' | 'turn.steered'>): void {
  tx.send(
    `UPDATE events SET turn_id = $4, processed_at = $5
     WHERE tenant_id = $1 AND session_id = $2 AND processed_at IS NULL AND id = ANY($3)`,
    [tenantId, session.id, event.input_ids, event.paddock.turn_id, event.processed_at],
  );
}

function meter({ tx, tenantId }: Scope, session: SessionRow, event: EventOf<'span.model_request_end'>): void {
  const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens } = event.model_usage;
  const { model, cost_usd } = event.paddock;
  tx.send(
    `INSERT INTO usage_days AS u (tenant_id, day, agent_id, model, shard, requests, unpriced_requests, input_tokens,
       cache_read_tokens, cache_write_tokens, output_tokens, cost_usd)
     VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10, $11)
     ON CONFLICT (tenant_id, day, agent_id, model, shard) DO UPDATE SET requests = u.requests + 1,
       unpriced_requests = u.unpriced_requests + $6, input_tokens = u.input_tokens + $7,
       cache_read_tokens = u.cache_read_tokens + $8, cache_write_tokens = u.cache_write_tokens + $9,
       output_tokens = u.output_tokens + $10, cost_usd = u.cost_usd + $11`,
    [
      tenantId,
      event.processed_at.slice(0, 10),
      session.agentId,
      model,
      randomInt(USAGE_SHARDS),
      Number(cost_usd === null),
      input_tokens,
      cache_read_input_tokens,
      cache_creation_input_tokens,
      output_tokens,
      cost_usd ?? 0,
    ],
  );
}

/** What webhooks are told of an event. */
function reportsOf({ id: session_id, agent, title }: SessionRow, event: SessionEvent): Report[] {
  const report = (subject: WebhookSubject, detail?: string | null, outcome?: TurnOutcome): Report => ({
    subject,
    outcome,
    words: {
      agent: shorten(agent.name, NAME_CHARS),
      session: shorten(title || session_id, NAME_CHARS),
      detail: detail ? shorten(detail, DETAIL_CHARS) : undefined,
    },
  });
  switch (event.type) {
    case 'approval.requested': {
      const { type, approval_id, tool, expires_at, input } = event;
      const call = typeof input.command === 'string' ? input.command : event.parts.map(({ text }) => text).join(', ');
      return [report({ type, session_id, approval_id, tool, expires_at }, call || tool)];
    }
    case 'approval.resolved': {
      const { type, approval_id, status } = event;
      return [report({ type, session_id, approval_id, status }, event.decided_by?.name)];
    }
    case 'session.status_idle':
      if (event.stop_reason.type !== 'requires_action') return [];
      return [
        report({ type: 'session.requires_action', session_id }),
        report({ type: 'session.status_idled', session_id }),
      ];
    // Every other session.status_idle is appended along with this event, which alone has the outcome.
    case 'turn.ended': {
      const { message, outcome } = event;
      const idled = report({ type: 'session.status_idled', session_id }, message, outcome);
      if (outcome !== 'budget_reached') return [idled];
      return [report({ type: 'session.budget_reached', session_id }, message, outcome), idled];
    }
    case 'session.status_terminated':
      return [report({ type: event.type, session_id })];
    default:
      return [];
  }
}
