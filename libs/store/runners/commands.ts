import type { LogEntry } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRow } from '../log/session-row.ts';
import { Scoped } from '../tenancy/scope.ts';

const OF_SESSION = 'tenant_id = $1 AND session_id = $2';

/** The commands that calls are waiting for. Only the worker that a row names may answer its call. */
export class WaitingCommands extends Scoped {
  onAppend(session: SessionRow, { event }: LogEntry): void {
    if (event.type === 'tool.withdrawn' || event.type === 'tool.answered')
      this.send(`DELETE FROM waiting_commands WHERE ${OF_SESSION} AND id = $3`, [session.id, event.tool_use_id]);
  }

  /** Makes a call wait for its command. */
  begin(log: SessionLog, callId: string, workerId: string): void {
    const text = 'INSERT INTO waiting_commands (tenant_id, session_id, id, worker_id) VALUES ($1, $2, $3, $4)';
    this.send(text, [log.session.id, callId, workerId]);
    log.append({ type: 'tool.waiting', tool_use_id: callId });
  }

  /** Resolves to false if the call has been answered. */
  takeOver({ session }: SessionLog, callId: string, workerId: string): Promise<boolean> {
    const text = `UPDATE waiting_commands SET worker_id = $4 WHERE ${OF_SESSION} AND id = $3 RETURNING id`;
    return this.exists(text, [session.id, callId, workerId]);
  }

  isFollowedBy({ session }: SessionLog, callId: string, workerId: string): Promise<boolean> {
    const text = `SELECT FROM waiting_commands WHERE ${OF_SESSION} AND id = $3 AND worker_id = $4`;
    return this.exists(text, [session.id, callId, workerId]);
  }

  /** Asks for a worker to follow these commands. */
  abandon(log: SessionLog, callIds: string[]): void {
    this.send(`UPDATE waiting_commands SET worker_id = NULL WHERE ${OF_SESSION} AND id = ANY($3)`, [
      log.session.id,
      callIds,
    ]);
    log.makeDue();
  }

  unfollowed(sessionId: string): Promise<string[]> {
    return this.column(`SELECT id FROM waiting_commands WHERE ${OF_SESSION} AND worker_id IS NULL`, [sessionId]);
  }
}
