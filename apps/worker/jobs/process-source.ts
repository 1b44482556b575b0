import { StringDecoder } from 'node:string_decoder';
import type { Sandbox } from '#sandbox';
import { jobProgram, type JobSource } from '#tools';
import { ending, LOST, type Source } from './source.ts';

/** The job's script first writes a status to stderr, up to a NUL, that says whether the command could start. */
const MAX_STATUS_CHARS = 4096;

export function processSource(
  sandbox: Sandbox,
  { command, shell, readOnly }: Extract<JobSource, { command: string }>,
  separateStderr: boolean,
): Source {
  return async (sink, signal) => {
    const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
    let status = '';
    let hasStatus = false;
    const onStderr = (text: string): void => {
      if (hasStatus) return sink.sideOutput(text);
      const [word = '', ...rest] = text.split('\0');
      status = (status + word).slice(-MAX_STATUS_CHARS);
      hasStatus = rest.length > 0;
      if (hasStatus && status.endsWith('started=')) sink.started();
      sink.sideOutput(rest.join('\0'));
    };
    const outcome = await sandbox.run({
      ...jobProgram(command, shell, separateStderr),
      readOnly,
      // The job has a timer of its own.
      timeoutMs: Infinity,
      signal,
      onOutput: (chunk, stream) =>
        stream === 'stdout' ? sink.output(decoders.stdout.write(chunk)) : onStderr(decoders.stderr.write(chunk)),
    });
    sink.output(decoders.stdout.end());
    if (outcome.kind === 'stopped' && outcome.cause === 'limit') return ending('failed', `${outcome.reached}.`);
    if (outcome.kind !== 'exited') return outcome.cause === 'aborted' ? null : LOST;
    if (status.endsWith('homeless='))
      return ending('failed', `The folder ${shell.cwd} does not exist or cannot be entered. Give another as workdir.`);
    // Over a job's long life, other commands may have met a limit.
    const reached = outcome.code !== 0 && outcome.reached ? ` ${outcome.reached}.` : '';
    return { reason: 'exited', exit_code: outcome.code, message: `Exit code ${outcome.code}.${reached}` };
  };
}
