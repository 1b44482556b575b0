import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { bash, eventually, says, type Stack, type TestSession, type TestTenant } from '#testing';

function commandLine(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

/** Whether any process of the host has this word in its command line. */
export const isRunning = (mark: string): boolean =>
  readdirSync('/proc').some((pid) => /^\d+$/.test(pid) && commandLine(pid).includes(mark));

export const folderOf = (stack: Stack, tenant: TestTenant, session: TestSession): string =>
  join(stack.environment.PADDOCK_DATA_DIR ?? '', 'sandboxes', tenant.id, session.id);

/** A command that counts its runs, leaves a detached child, and goes on until it is told to finish. */
export class HeldCommand {
  private constructor(
    readonly session: TestSession,
    readonly folder: string,
    private readonly mark: string,
  ) {}

  /** Resolves once it runs. The model's next reply ends the turn. */
  static async start(stack: Stack, tenant: TestTenant): Promise<HeldCommand> {
    const mark = `held-${randomBytes(6).toString('hex')}`;
    const command = `setsid bash -c 'exec -a ${mark} sleep 600' & echo x >> tally; until [ -e go ]; do sleep 0.05; done; echo finished`;
    stack.model.script(bash(command));
    stack.model.respond(() => says('Done.'));
    const session = await tenant.start('Go.');
    const held = new HeldCommand(session, folderOf(stack, tenant, session), mark);
    await eventually(() => held.runs > 0 && held.running);
    return held;
  }

  get runs(): number {
    const tally = join(this.folder, 'workspace/tally');
    return existsSync(tally) ? readFileSync(tally, 'utf8').length / 2 : 0;
  }

  get running(): boolean {
    return isRunning(this.mark);
  }

  finish(): void {
    writeFileSync(join(this.folder, 'workspace/go'), '');
  }
}

/** Runs a statement in a transaction that stays open, with its locks, until the caller commits it or ends the client. */
export async function leaveOpen(stack: Stack, text: string, values: unknown[] = []): Promise<pg.Client> {
  const client = new pg.Client(stack.database.adminUrl).on('error', () => undefined);
  await client.connect();
  await client.query('BEGIN');
  await client.query(text, values);
  return client;
}

/** Holds a session's row lock, as a slow writer would, until the result is called. */
export async function lockSession(stack: Stack, { id }: TestSession): Promise<() => Promise<void>> {
  const client = await leaveOpen(stack, 'SELECT FROM sessions WHERE id = $1 FOR NO KEY UPDATE', [id]);
  return () => client.end();
}

/** Resolves once this many statements that match `like` are waiting for a lock: by default, to append to a session. */
export function writersWait(stack: Stack, count: number, like = '%s.replay_from%'): Promise<void> {
  const text = `SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE $1`;
  return eventually(async () => (await stack.sql(text, [like])).length >= count);
}

/** Has an interrupt commit right after the intent of the call that `begin` brings about, before its worker can commit more. */
export async function interruptAtIntent(
  stack: Stack,
  session: TestSession,
  begin: () => Promise<unknown>,
): Promise<void> {
  const holder = new pg.Client(stack.database.adminUrl);
  await holder.connect();
  await holder.query(`SELECT pg_advisory_lock(1);
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
    CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON events INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.type = 'tool.started') EXECUTE FUNCTION stall()`);
  try {
    await begin();
    const stalled = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
    await eventually(async () => (await stack.sql(stalled)).length > 0);
    stack.worker.signal('SIGSTOP');
    await holder.query('SELECT pg_advisory_unlock(1)');
    await session.interrupt();
  } finally {
    stack.worker.signal('SIGCONT');
    await holder.end();
    await stack.sql('DROP FUNCTION stall CASCADE');
  }
}

/** Appends notices behind Paddock's back, so that no hint tells of them. */
export async function appendNotices(stack: Stack, { id }: TestSession, count: number, chars: number): Promise<void> {
  await stack.sql(
    `WITH s AS (UPDATE sessions SET last_seq = last_seq + $2 WHERE id = $1 RETURNING tenant_id, id, last_seq)
     INSERT INTO events (tenant_id, session_id, seq, id, type, body, processed_at, created_at, size)
     SELECT s.tenant_id, s.id, seq, 'sevt_' || seq, 'notice', body, now(), now(), octet_length(body::text)
     FROM s, generate_series(s.last_seq - $2 + 1, s.last_seq) AS seq, json_build_object(
       'id', 'sevt_' || seq, 'type', 'notice', 'code', 'filler', 'message', repeat('x', $3),
       'processed_at', '2030-01-01T00:00:00.000Z', 'paddock', json_build_object('seq', seq, 'turn_id', null)) AS body`,
    [id, count, chars],
  );
}

/** The whole numbers from `first` to `last`. */
export const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_none, index) => first + index);
