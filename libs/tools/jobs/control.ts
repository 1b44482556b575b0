import type { ToolResult } from '#agent';
import type { ShellState } from '#policy';
import { elide, shorten, type Job, type JobOutput, type JobStart } from '#protocol';
import { failure, success } from '../base/define.ts';
import type { ToolContext } from '../base/tool.ts';

export type JobSource =
  | { command: string; shell: ShellState; readOnly: boolean }
  | { url: string; protocols: string[] };

export interface JobOrder extends Pick<JobStart, 'kind' | 'description'> {
  source: JobSource;
  timeoutMs: number;
}

/** `job` is set for whatever has to be logged as a job, which a connection that failed is too. */
export type Launch = { ok: true; job: JobStart } | { ok: false; reason: string; job?: JobStart };

/** The session's jobs, which outlive a call and so belong to the worker. */
export interface JobControl {
  /** Resolves once the process runs or the connection is open, or once it is clear that it will not. */
  start(order: JobOrder, signal: AbortSignal): Promise<Launch>;
  /** Newest first. */
  list(): Promise<Job[]>;
  read(id: string): Promise<(Job & JobOutput) | undefined>;
  /** Resolves when the job has ended. */
  stop(id: string): Promise<void>;
}

export const JOB_ID = { type: 'string', description: 'The id of the job or monitor.' };

export function duration(ms: number): string {
  const [unit, size] = ms % 3_600_000 === 0 ? ['h', 3_600_000] : ms % 60_000 === 0 ? ['min', 60_000] : ['s', 1000];
  return `${ms / size} ${unit}`;
}

/** @param order Its time is lowered to the tenant's cap, and the result says what was granted. */
export async function launch(
  order: JobOrder,
  advice: string,
  { jobs, limits, signal }: ToolContext,
): Promise<ToolResult> {
  const timeoutMs = Math.ceil(Math.min(order.timeoutMs, limits.maxJobMs));
  const launched = await jobs.start({ ...order, description: shorten(order.description, 200), timeoutMs }, signal);
  const { job } = launched;
  if (!launched.ok) return { ...failure(launched.reason), ...(job && { job, jobSeen: job.job_id }) };
  const capped =
    Number.isFinite(order.timeoutMs) && order.timeoutMs > limits.maxJobMs
      ? ", the most that the tenant's policy allows"
      : '';
  const name = order.kind === 'monitor' ? 'Monitor' : 'Job';
  return {
    ...success(
      `${name} ${launched.job.job_id} started. It may run for ${duration(timeoutMs)} (${timeoutMs} ms${capped}). ${advice}`,
    ),
    job,
  };
}

export const statusOf = (job: Job): string =>
  job.reason ? `ended, ${job.reason}: ${job.message}` : `running until ${job.expires_at}`;

export async function report(id: string, { jobs, limits }: ToolContext): Promise<ToolResult> {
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
  return { ...success(status + (output || '(no output)')), ...(job.reason && { jobSeen: job.id }) };
}
