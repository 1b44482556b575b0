import { shorten, type Job } from '#protocol';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, take } from '../client/listing.ts';
import { relative } from '../terminal/format.ts';
import { printList, printResult, stdout, styled, type StyledText } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

const MAX_LISTED = 1000;

const statusOf = ({ reason, exit_code }: Job): StyledText =>
  reason ? `${reason}${exit_code === null ? '' : ` (${exit_code})`}` : styled('green', 'running');

export async function jobs(sessionId: string, jobId: string | undefined, options: JsonOption): Promise<void> {
  const client = connect();
  if (jobId !== undefined) {
    const job = await client.getJobOutput(sessionId, jobId);
    return printResult(options, job, () => {
      stdout.write(job.output);
      stdout.endLine();
    });
  }
  const listed = await take(client.all.listJobs(sessionId, { limit: PAGE_SIZE }), MAX_LISTED);
  printList(options, listed, 'This session has no jobs.', {
    ID: ({ id }) => id,
    KIND: ({ kind }) => kind,
    STATUS: statusOf,
    STARTED: ({ started_at }) => relative(started_at),
    DESCRIPTION: ({ description }) => shorten(oneLine(description), 60),
  });
}

export async function stop(sessionId: string, jobId: string, options: JsonOption): Promise<void> {
  const job = await connect().stopJob(sessionId, jobId);
  printResult(options, job, job.message ?? 'Its worker has been asked to stop it, and has not done so yet.');
}
