import { StringDecoder } from 'node:string_decoder';
import type { Sandbox } from '#sandbox';
import { jobProgram, type JobSource } from '#tools';
import { ending, LOST, type Source } from './source.ts';

const MAX_GREETING_CHARS = 4096;

export function processSource(
  sandbox: Sandbox,
  { command, shell, readOnly }: Extract<JobSource, { command: string }>,
  separateStderr: boolean,
): Source {
  return async (sink, signal) => {
    const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
    let greeting = '';
    let greeted = false;
    const hear = (text: string): void => {
      if (greeted) return sink.aside(text);
      const [word = '', ...rest] = text.split('\0');
      greeting = (greeting + word).slice(-MAX_GREETING_CHARS);
      greeted = rest.length > 0;
      if (greeted && greeting.endsWith('started=')) sink.started();
      sink.aside(rest.join('\0'));
    };
    const outcome = await sandbox.run({
      ...jobProgram(command, shell, separateStderr),
      readOnly,
      // The job has a timer of its own.
      timeoutMs: Infinity,
      signal,
      onOutput: (chunk, stream) =>
        stream === 'stdout' ? sink.output(decoders.stdout.write(chunk)) : hear(decoders.stderr.write(chunk)),
    });
    sink.output(decoders.stdout.end());
    if (outcome.kind === 'stopped' && outcome.cause === 'limit') return ending('failed', `${outcome.reached}.`);
    if (outcome.kind !== 'exited') return outcome.cause === 'aborted' ? null : LOST;
    if (greeting.endsWith('homeless='))
      return ending('failed', `The folder ${shell.cwd} does not exist or cannot be entered. Give another as workdir.`);
    // Over a job's long life, other commands may have met a limit.
    const reached = outcome.code !== 0 && outcome.reached ? ` ${outcome.reached}.` : '';
    return { reason: 'exited', exit_code: outcome.code, message: `Exit code ${outcome.code}.${reached}` };
  };
}
