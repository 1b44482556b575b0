import type { DeviceCall, LogEntry } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRow } from '../log/session-row.ts';
import { Scoped, type QueryScope } from '../tenancy/scope.ts';

/** One WebSocket of a device. */
export interface DeviceConnection {
  deviceId: string;
  id: string;
}

/** SQL that is true if the device `d` can no longer answer the call `c`. */
export const STRANDED = `(d.connection_id IS NULL OR d.online_until <= now() OR c.sent_on <> d.connection_id OR c.expires_at <= now())`;

export interface StrandedCall {
  id: string;
  device: string;
  sent: boolean;
  cause: 'revoked' | 'disconnected' | 'silent' | 'overdue';
}

/** Tells the gateway that has the device's connection to read its rows again. */
export function notifyDevice({ tx, bus }: QueryScope, deviceId: string): void {
  tx.afterCommit(() => bus.publish('device', deviceId, { type: 'changed' }));
}

/** A call ends exactly once: the transaction that deletes its row, under the session's lock, writes its result. */
export class DeviceCalls extends Scoped {
  /** A withdrawn call may also be a child session's, which has no row here. */
  onAppend(_session: SessionRow, { event }: LogEntry): void {
    if (event.type !== 'tool.withdrawn') return;
    const text = 'DELETE FROM device_calls WHERE tenant_id = $1 AND id = $2 RETURNING device_id AS id';
    // If the statement fails, the commit reports it.
    const deleted = this.query<{ id: string }>(text, [event.tool_use_id]).catch(() => []);
    this.scope.tx.afterCommit(async () => {
      for (const { id } of await deleted) this.scope.bus.publish('device', id, { type: 'changed' });
    });
  }

  handOff(log: SessionLog, device: { id: string; name: string }, call: DeviceCall, withinMs: number): void {
    this.send(
      'INSERT INTO device_calls (tenant_id, id, session_id, device_id, request, expires_at) VALUES ($1, $2, $3, $4, $5, $6)',
      [call.id, log.session.id, device.id, call, new Date(log.now.getTime() + withinMs)],
    );
    log.append({ type: 'tool.waiting', tool_use_id: call.id, device });
    notifyDevice(this.scope, device.id);
  }

  /**
   * Assigns the device's unsent calls to this connection, which may send them after the commit. Returns all of the
   * connection's unanswered calls. The request is left out for those in `known`.
   */
  take({ deviceId, id }: DeviceConnection, known: string[]): Promise<{ id: string; request: DeviceCall | null }[]> {
    const assign = 'UPDATE device_calls SET sent_on = $3 WHERE tenant_id = $1 AND device_id = $2 AND sent_on IS NULL';
    this.send(assign, [deviceId, id]);
    return this.query(
      `SELECT id, CASE WHEN id <> ALL($4) THEN request END AS request FROM device_calls
       WHERE tenant_id = $1 AND device_id = $2 AND sent_on = $3 ORDER BY id`,
      [deviceId, id, known],
    );
  }

  /** Resolves to false if the call has ended already. */
  close(log: SessionLog, callId: string): Promise<boolean> {
    const text = 'DELETE FROM device_calls WHERE tenant_id = $1 AND session_id = $2 AND id = $3 RETURNING id';
    return this.exists(text, [log.session.id, callId]);
  }

  /** This waits for a gateway that is taking one of the calls, so `sent` is never false for a call that was sent. */
  closeStranded(log: SessionLog): Promise<StrandedCall[]> {
    return this.query(
      `DELETE FROM device_calls c USING devices d
       WHERE c.tenant_id = $1 AND c.session_id = $2 AND d.tenant_id = $1 AND d.id = c.device_id AND ${STRANDED}
       RETURNING c.id, d.name AS device, c.sent_on IS NOT NULL AS sent,
         CASE WHEN d.revoked_at IS NOT NULL THEN 'revoked' WHEN d.online_until <= now() THEN 'silent'
           WHEN c.expires_at <= now() THEN 'overdue' ELSE 'disconnected' END AS cause`,
      [log.session.id],
    );
  }
}
