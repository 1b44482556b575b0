import { z } from 'zod';
import { Timestamp } from '../common/fields.ts';

export const JobEndReason = z
  .enum(['exited', 'expired', 'stopped', 'flooded', 'closed', 'failed', 'lost'])
  .describe('closed and failed are how a connection ends; lost means that its worker or sandbox went away.');
export type JobEndReason = z.infer<typeof JobEndReason>;

export const JobStart = z.object({
  job_id: z.string(),
  kind: z.enum(['background', 'monitor']).describe("A monitor's lines reach the agent; a background job's do not."),
  description: z.string(),
  command: z.string().nullable(),
  url: z.string().nullable().describe('For a WebSocket monitor, which has no command.'),
  read_only: z.boolean(),
  expires_at: Timestamp,
  left_running: z
    .array(z.string())
    .optional()
    .describe(
      'Set if the job is what a bash call left running: the names of those processes. It never wakes the agent.',
    ),
});
export type JobStart = z.infer<typeof JobStart>;

/** The id under which a runner has the processes that a call has left running. */
export const leftoversId = (callId: string): string => `${callId}-left`;

export const JobEnd = z.object({
  reason: JobEndReason,
  exit_code: z.int().nullable(),
  message: z.string().describe('How it ended, in words.'),
});
export type JobEnd = z.infer<typeof JobEnd>;

export const MonitorLines = z.object({
  lines: z.array(z.string()),
  dropped: z.int().describe('Lines left out: repeats of the line before, and the excess of a flood.'),
});
export type MonitorLines = z.infer<typeof MonitorLines>;

export const Job = JobStart.omit({ job_id: true }).extend({
  id: z.string(),
  type: z.literal('job'),
  session_id: z.string(),
  status: z.enum(['running', 'ended']),
  reason: JobEndReason.nullable(),
  exit_code: z.int().nullable(),
  message: z.string().nullable(),
  last_lines: z.array(z.string()).describe("A monitor's latest lines."),
  first_seq: z.int().describe("Of its job.started in the session's log."),
  last_seq: z.int().describe('Of its latest event there.'),
  started_at: Timestamp,
  ended_at: Timestamp.nullable(),
});
export type Job = z.infer<typeof Job>;

export const JobOutput = z.object({
  output: z.string().describe('stdout and stderr together. Past the cap, the start and the latest, around a note.'),
  truncated: z.boolean(),
});
export type JobOutput = z.infer<typeof JobOutput>;
