import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { pause } from '#client';
import { head, messageOf, tail, type DeviceAnswer } from '#protocol';
import { Terminal } from '#tools';
import { UsageError } from '../../common/usage-error.ts';

const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_[A-Z]+)$/;
const PADDOCK_VARIABLE = /^(PADDOCK_|(DATABASE|REDIS)_URL$)/;
const UNATTENDED = { TERM: 'dumb', NO_COLOR: '1', PAGER: 'cat', EDITOR: 'true', GIT_TERMINAL_PROMPT: '0' };
const LAST_OUTPUT_MS = 1000;
const NOTES_CHARS = 250;

// This script must also run in the bash 3.2 of macOS. The `cat` relay gives the command a real pipe, without which
// /dev/stdout cannot be opened. The watcher kills the process group when descriptor 3 closes, which happens even if we
// die by kill -9. Both start with TERM ignored, since a quick command can end, and its group be signalled, before they
// have run a line.
const SUPERVISOR = `
trap '' TERM
{ read -r -u 3; kill -KILL 0; } >/dev/null &
exec 3<&- > >(exec cat) 2>&1
trap - TERM
exec "$BASH" --norc --noprofile -c -- "$1" bash`;

/** A command's whole environment: a few of the owner's variables, and those that they named. */
export function environmentFor(named: string[], own: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  for (const name of named) {
    if (PADDOCK_VARIABLE.test(name))
      throw new UsageError(`--env: ${name} is Paddock's own, and commands never get those.`);
    if (own[name] === undefined)
      throw new UsageError('--env takes the name of a variable that is set, without a value.');
  }
  const pick = (test: (name: string) => boolean) =>
    Object.fromEntries(Object.entries(own).filter(([name]) => test(name)));
  return { ...pick((name) => INHERITED.test(name)), ...UNATTENDED, ...pick((name) => named.includes(name)) };
}

/** Keeps the start and the end of a stream of any length. */
class HeadTailBuffer {
  private start = '';
  private end = '';
  private length = 0;

  constructor(private readonly room: number) {}

  add(text: string): void {
    this.start += head(text, this.room - this.length);
    this.end = tail(this.end + text, this.room);
    this.length += text.length;
  }

  toString(): string {
    if (this.length <= this.room) return this.start;
    const half = Math.floor(this.room / 2);
    const [start, end] = [head(this.start, half), tail(this.end, half)];
    const missing = this.length - start.length - end.length;
    return `${start}\n[… ${missing} characters left out; send the output to a file to keep it all …]\n${end}`;
  }
}

interface CommandOptions {
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  resultChars: number;
  signal: AbortSignal;
}

/** Runs a command without a terminal, in a process group of its own. The group is killed when the command ends. */
export async function runCommand(command: string, options: CommandOptions): Promise<DeviceAnswer> {
  const { cwd, env, timeoutMs, resultChars, signal } = options;
  const child = spawn('bash', ['--norc', '--noprofile', '-c', SUPERVISOR, 'bash', command], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  });
  const { pid, stdout } = child;
  if (pid === undefined || !stdout) {
    const [error] = (await once(child, 'error')) as unknown[];
    const text = `The command did not start: bash or the folder to run it in cannot be used (${messageOf(error)}).`;
    return { outcome: 'not_started', is_error: true, text };
  }
  const signalGroup = (name: NodeJS.Signals): void => {
    try {
      process.kill(-pid, name);
    } catch {
      // The group is empty, or all that is left of it belongs to another user.
    }
  };

  const output = new HeadTailBuffer(resultChars - NOTES_CHARS);
  const terminal = new Terminal((text) => output.add(text));
  const drained = new AbortController();
  stdout.setEncoding('utf8').on('data', (text: string) => terminal.write(text));
  stdout.once('close', () => drained.abort());
  const exited = new AbortController();
  child.once('exit', () => exited.abort());

  await pause(timeoutMs, AbortSignal.any([signal, exited.signal]));
  const ended = exited.signal.aborted;
  const code = child.signalCode ? 128 + constants.signals[child.signalCode] : child.exitCode;
  signalGroup('SIGTERM');
  await pause(LAST_OUTPUT_MS, drained.signal);
  signalGroup('SIGKILL');
  for (const stream of child.stdio) stream?.destroy();

  output.add(terminal.screen);
  const text = output.toString() || '(no output)';
  const noting = (note: string): string => `${text.replace(/\n$/, '')}\n[${note}]`;
  if (ended) return { outcome: 'ran', is_error: code !== 0, text: code === 0 ? text : noting(`Exit code ${code}`) };
  const why = signal.aborted ? 'Interrupted, outcome unknown' : `Timed out after ${timeoutMs} ms`;
  return { outcome: 'unknown', is_error: true, text: noting(`${why}. It was killed with all that it started`) };
}
