import { JobEnd, JobStart, type EventOf } from '#protocol';
import type { Scope } from '../scope.ts';
import type { SessionRow } from './session-row.ts';

const LAST_LINES = 5;

export function writeJobRow(
  { tx, tenantId }: Scope,
  session: SessionRow,
  event: EventOf<'job.started' | 'monitor.event' | 'job.ended'>,
): void {
  const key = [tenantId, event.job_id, event.paddock.seq];
  if (event.type === 'job.started') {
    tx.send(
      `INSERT INTO jobs (tenant_id, id, first_seq, last_seq, session_id, worker_id, start, started_at) VALUES ($1, $2, $3, $3, $4, $5, $6, $7)`,
      [...key, session.id, session.jobHost, JobStart.parse(event), event.processed_at],
    );
  } else if (event.type === 'monitor.event') {
    tx.send(
      `UPDATE jobs SET last_seq = $3, last_lines = jsonb_path_query_array(last_lines || $4::jsonb, '$[last - ${LAST_LINES - 1} to last]')
       WHERE tenant_id = $1 AND id = $2`,
      [...key, JSON.stringify(event.lines.slice(-LAST_LINES))],
    );
  } else {
    // A trigger refuses a second end, should the session's lock ever fail to prevent one.
    tx.send('UPDATE jobs SET last_seq = $3, ending = $4, ended_at = $5 WHERE tenant_id = $1 AND id = $2', [
      ...key,
      JobEnd.parse(event),
      event.processed_at,
    ]);
  }
}
