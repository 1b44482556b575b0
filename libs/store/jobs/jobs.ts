import { JobEnd, JobStart, leftoversId } from '#protocol';
import type { Actor, EventOf, Job, JobOutput, LogEntry, Page, PageQuery } from '#protocol';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRow } from '../log/session-row.ts';
import { byId, readCursor, toPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

const EVENTS_AT_ONCE = 20;
const LAST_LINES = 5;

const INSERT = `
  INSERT INTO jobs (tenant_id, id, first_seq, last_seq, session_id, worker_id, start, started_at, process_id)
  VALUES ($1, $2, $3, $3, $4, $5, $6, $7, $8)`;

const ADD_LINES = `
  UPDATE jobs SET last_seq = $3, last_lines = jsonb_path_query_array(last_lines || $4::jsonb, '$[last - ${LAST_LINES - 1} to last]')
  WHERE tenant_id = $1 AND id = $2`;

// The session's lock ensures that a job ends once. As a safeguard, a trigger also refuses a second end.
const END = 'UPDATE jobs SET last_seq = $3, ending = $4, ended_at = $5 WHERE tenant_id = $1 AND id = $2';

interface JobRow {
  id: string;
  session_id: string;
  start: JobStart;
  ending: JobEnd | null;
  last_lines: string[];
  first_seq: number;
  last_seq: number;
  started_at: Date;
  ended_at: Date | null;
}

/** What a worker needs to follow a running job. */
export interface FollowedJob {
  start: JobStart;
  workerId: string;
  /** Null if it has no process on a runner. */
  processId: string | null;
  linesOffset: number;
  lastSeq: number;
}

const COLUMNS = 'id, session_id, start, ending, last_lines, first_seq, last_seq, started_at, ended_at';

function present<Row extends JobRow>({ start, ending, started_at, ended_at, ...row }: Row) {
  const { job_id: _id, ...started } = start;
  return {
    ...row,
    type: 'job' as const,
    ...started,
    status: ending ? ('ended' as const) : ('running' as const),
    ...(ending ?? { reason: null, exit_code: null, message: null }),
    started_at: started_at.toISOString(),
    ended_at: ended_at?.toISOString() ?? null,
  };
}

/** A job's row is derived from its events in the log, except for its output, its follower and a request to stop it. */
export class Jobs extends Scoped {
  onAppend(session: SessionRow, { event }: LogEntry): void {
    const { seq } = event.paddock;
    if (event.type === 'job.started') {
      const { command, left_running, tool_use_id: callId } = event;
      const processId = command === null ? null : left_running ? leftoversId(callId) : callId;
      this.send(INSERT, [
        event.job_id,
        seq,
        session.id,
        session.leaseOwner,
        JobStart.parse(event),
        event.processed_at,
        processId,
      ]);
    } else if (event.type === 'monitor.event') {
      this.send(ADD_LINES, [event.job_id, seq, JSON.stringify(event.lines.slice(-LAST_LINES))]);
    } else if (event.type === 'job.ended') {
      this.send(END, [event.job_id, seq, JobEnd.parse(event), event.processed_at]);
    }
  }

  private async select(where: string, ...values: unknown[]): Promise<Job[]> {
    const text = `SELECT ${COLUMNS} FROM jobs WHERE tenant_id = $1 AND ${where}`;
    return (await this.query<JobRow>(text, values)).map(present);
  }

  async get(sessionId: string, id: string): Promise<Job | undefined> {
    return (await this.select('session_id = $2 AND id = $3', sessionId, id))[0];
  }

  getMany(ids: string[]): Promise<Job[]> {
    return this.select('id = ANY($2) ORDER BY id', ids);
  }

  async withOutput(sessionId: string, id: string): Promise<(Job & JobOutput) | undefined> {
    const text = `SELECT ${COLUMNS}, output, truncated FROM jobs WHERE tenant_id = $1 AND session_id = $2 AND id = $3`;
    const row = await this.first<JobRow & JobOutput>(text, [sessionId, id]);
    return row && present(row);
  }

  async list(sessionId: string, query: PageQuery & { status?: Job['status'] }): Promise<Page<Job>> {
    const jobs = await this.select(
      `session_id = $2 AND ($3::text IS NULL OR id < $3) AND ($4::text IS NULL OR (ended_at IS NULL) = ($4 = 'running'))
       ORDER BY id DESC LIMIT $5`,
      sessionId,
      readCursor(query.page)?.key,
      query.status,
      query.limit + 1,
    );
    return toPage(jobs, query, byId);
  }

  /** Undefined if the job is not running. */
  followed(sessionId: string, id: string): Promise<FollowedJob | undefined> {
    return this.first(
      `SELECT start, worker_id AS "workerId", process_id AS "processId", lines_offset::float8 AS "linesOffset", last_seq AS "lastSeq"
       FROM jobs WHERE tenant_id = $1 AND session_id = $2 AND id = $3 AND ended_at IS NULL`,
      [sessionId, id],
    );
  }

  takeOver(id: string, workerId: string): void {
    this.send('UPDATE jobs SET worker_id = $3 WHERE tenant_id = $1 AND id = $2', [id, workerId]);
  }

  saveLinesOffset(id: string, offset: number): void {
    this.send('UPDATE jobs SET lines_offset = $3 WHERE tenant_id = $1 AND id = $2', [id, offset]);
  }

  /** The tenant's running jobs, each with a revision that grows when the job changes. */
  running(limit: number): Promise<{ id: string; revision: number }[]> {
    const text =
      'SELECT id, last_seq AS revision FROM jobs WHERE tenant_id = $1 AND ended_at IS NULL ORDER BY id LIMIT $2';
    return this.query(text, [limit]);
  }

  /** The next batch of a monitor's events after `seq`, up to `job.last_seq`. */
  eventsAfter(job: Job, seq: number): Promise<EventOf<'monitor.event'>[]> {
    return this.column(
      `SELECT body FROM events WHERE tenant_id = $1 AND session_id = $2 AND seq > $3 AND seq <= $4
         AND type = 'monitor.event' AND body ->> 'job_id' = $5 ORDER BY seq LIMIT ${EVENTS_AT_ONCE}`,
      [job.session_id, seq, job.last_seq, job.id],
    );
  }

  saveOutput(id: string, { output, truncated }: JobOutput): void {
    const text = 'UPDATE jobs SET output = $3, truncated = $4 WHERE tenant_id = $1 AND id = $2 AND ended_at IS NULL';
    this.send(text, [id, output, truncated]);
  }

  /** Asks the workers that follow them to stop one job, or with no id all of the session's. */
  async requestStop(log: SessionLog, by: Actor, id?: string): Promise<void> {
    const workers = await this.column<string>(
      `UPDATE jobs SET stop_requester = $3 WHERE tenant_id = $1 AND session_id = $2 AND ended_at IS NULL
         AND stop_requester IS NULL AND ($4::text IS NULL OR id = $4) RETURNING worker_id`,
      [log.session.id, by, id],
    );
    for (const worker of new Set(workers)) log.notifyWorker(worker);
  }
}
