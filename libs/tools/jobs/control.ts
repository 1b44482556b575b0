import type { JobFields, ToolResult } from '#agent';
import type { ShellState } from '#policy';
import { elide, shorten, type Job, type JobOutput, type JobStart } from '#protocol';
import { failure, success } from '../base/define.ts';
import { argument } from '../base/fields.ts';
import type { ToolContext } from '../base/tool.ts';

export type JobSource =
  | { command: string; shell: ShellState; readOnly: boolean }
  | { url: string; protocols: string[] };

export interface JobRequest extends Pick<JobStart, 'kind' | 'description'> {
  source: JobSource;
  timeoutMs: number;
}

/** `job` is set whenever a job has to be logged, which includes a monitor whose connection failed. `retryable` says that nothing ran. */
export type JobStartResult =
  | { ok: true; job: JobStart }
  | { ok: false; reason: string; job?: JobStart; retryable?: true };

/** The session's jobs, which outlive a call and so belong to the worker. */
export interface JobControl {
  /** Resolves once the process runs or the connection is open, or once it is clear that it will not. */
  start(request: JobRequest, signal: AbortSignal): Promise<JobStartResult>;
  /** Newest first. */
  list(): Promise<Job[]>;
  read(id: string): Promise<(Job & JobOutput) | undefined>;
  /** Resolves when the job has ended. */
  stop(id: string): Promise<void>;
}

export type JobContext = ToolContext & {
  jobs: JobControl;
  /** The longest that a job or monitor may run. */
  maxJobMs: number;
};

export const jobId = argument.describe('The id of the job or monitor.');

/** Marks a result that shows a job's end, so that the agent is not told of it again. */
const endSeen = (jobSeen: string) => ({ private: { jobSeen } satisfies JobFields });

function formatDuration(ms: number): string {
  const [unit, size] = ms % 3_600_000 === 0 ? ['h', 3_600_000] : ms % 60_000 === 0 ? ['min', 60_000] : ['s', 1000];
  return `${ms / size} ${unit}`;
}

/** @param request Its timeout is lowered to the tenant's cap, and the result says what was granted. */
export async function startJob(
  request: JobRequest,
  advice: string,
  { jobs, maxJobMs, signal, callId }: JobContext,
): Promise<ToolResult> {
  const timeoutMs = Math.ceil(Math.min(request.timeoutMs, maxJobMs));
  const started = await jobs.start({ ...request, description: shorten(request.description, 200), timeoutMs }, signal);
  const { job } = started;
  const events = job && [{ type: 'job.started', tool_use_id: callId, ...job } as const];
  if (!started.ok && started.retryable)
    return { ...failure(started.reason), unfinished: 'not_started', retryable: true };
  if (!started.ok) return { ...failure(started.reason), ...(job && { events, ...endSeen(job.job_id) }) };
  const capped =
    Number.isFinite(request.timeoutMs) && request.timeoutMs > maxJobMs
      ? ", the most that the tenant's policy allows"
      : '';
  const name = request.kind === 'monitor' ? 'Monitor' : 'Job';
  return {
    ...success(
      `${name} ${started.job.job_id} started. It may run for ${formatDuration(timeoutMs)} (${timeoutMs} ms${capped}). ${advice}`,
    ),
    events,
  };
}

export const statusOf = (job: Job): string =>
  job.reason ? `ended, ${job.reason}: ${job.message}` : `running until ${job.expires_at}`;

export async function readJobResult(id: string, { jobs, limits }: JobContext): Promise<ToolResult> {
  const job = await jobs.read(id);
  if (!job)
    return failure(
      `This session has no job ${JSON.stringify(shorten(id, 100))}. The job tool's list action shows them all.`,
    );
  const status = `${job.id} (${job.description}): ${statusOf(job)}\n`;
  const output = elide(
    job.output,
    limits.resultChars - status.length,
    'print less, or write to a file and search that',
  );
  return { ...success(status + (output || '(no output)')), ...(job.reason && endSeen(job.id)) };
}
