import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '#protocol';
import { bashScript, WORKSPACE, type Outcome, type Sandbox } from '#sandbox';
import type { JsonObject } from './json.ts';
import { LineSplitter } from './line-splitter.ts';

const STDERR_CHARS = 2000;
const REPLY_SECONDS = 60;

export interface ProgramLaunch {
  args: string[];
  env?: Record<string, string>;
  /** Shell code that runs first in the sandbox. It rewrites the program's settings, which the agent may have changed. */
  setUp?: string;
  /** Set if the program exits after one prompt, so that its exit is not taken for a crash. */
  oneShot?: boolean;
}

export interface ProgramOptions {
  sandbox: Pick<Sandbox, 'run'>;
  command: string[];
  env: Record<string, string>;
  readOnly: boolean;
  maxFrameBytes: number;
  /** Called for each chunk of output. If it returns a reason, the program is killed. */
  onBytes(count: number): string | undefined;
}

export interface ProgramExit {
  /** A sentence, followed by the end of stderr. */
  message: string;
  /** Whether the sandbox was shut down while the program ran. */
  lost: boolean;
}

export const withArgs = (launch: ProgramLaunch, before: string[], after: string[] = []): ProgramLaunch => ({
  ...launch,
  args: [...before, ...launch.args, ...after],
});

function describe(outcome: Outcome): string {
  const how = outcome.kind === 'exited' ? `It exited with code ${outcome.code}.` : 'It was stopped.';
  return 'reached' in outcome && outcome.reached ? `${how} ${outcome.reached}.` : how;
}

/** An agent program in a sandbox, which reads and writes lines of JSON. Its input stays open for as long as it runs. */
export class AgentProgram {
  /** Resolves when the program and all its child processes have exited. */
  readonly ended: Promise<ProgramExit>;
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  readonly #awaited = new Map<unknown, (reply: JsonObject) => void>();
  #stderr = '';
  #killReason: string | undefined;

  constructor(options: ProgramOptions, { args, env, setUp = ':' }: ProgramLaunch, onFrame: (frame: unknown) => void) {
    const { sandbox, command, readOnly, maxFrameBytes } = options;
    const lines = new LineSplitter(maxFrameBytes, (line) => this.#read(line, onFrame));
    const onOutput = (chunk: Buffer, stream: 'stdout' | 'stderr'): void => {
      if (this.#stop.signal.aborted) return;
      const excess = options.onBytes(chunk.length);
      if (excess) this.kill(excess);
      else if (stream === 'stderr') this.#keepStderr(chunk.toString());
      else if (!lines.write(chunk))
        this.kill(`It wrote a line of over ${maxFrameBytes} bytes (PADDOCK_MAX_HARNESS_FRAME_BYTES).`);
    };
    this.ended = sandbox
      .run({
        argv: bashScript(`set -e\n${setUp}\nexec "$@"`, ...command, ...args),
        env: { ...options.env, ...env },
        stdin: this.#input,
        cwd: WORKSPACE,
        readOnly,
        timeoutMs: Infinity,
        signal: this.#stop.signal,
        onOutput,
      })
      .then(
        (outcome) => {
          if (!this.#stop.signal.aborted) lines.flush();
          return this.#exit(describe(outcome), outcome.kind !== 'exited' && outcome.cause === 'lost');
        },
        () => this.#exit('Its sandbox failed.', false),
      )
      .finally(() => this.#input.destroy());
  }

  send(frame: unknown): void {
    if (this.#input.writable) this.#input.write(`${JSON.stringify(frame)}\n`);
  }

  /** For a program that reads its input to the end before it begins. */
  feed(text: string): void {
    this.#input.end(text);
  }

  /** Sends a frame, and resolves with what `resolveRequest` is given for the same `id`. */
  request(what: string, id: string | number, frame: object): Promise<JsonObject> {
    const reply = new Promise<JsonObject>((resolve) => this.#awaited.set(id, resolve));
    this.send(frame);
    return this.awaitReply(what, reply).finally(() => this.#awaited.delete(id));
  }

  resolveRequest(id: unknown, reply: JsonObject): void {
    this.#awaited.get(id)?.(reply);
  }

  /** Waits for `answer`, and rejects if the program exits first or takes too long. */
  awaitReply<T>(what: string, answer: Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const failure = new Promise<never>((_, reject) => {
      const fail = (message: string) => reject(new Error(message));
      timer = setTimeout(fail, REPLY_SECONDS * 1000, `It did not answer ${what} within ${REPLY_SECONDS} s.`);
      void this.ended.then(({ message }) => fail(message));
    });
    return Promise.race([answer, failure]).finally(() => clearTimeout(timer));
  }

  kill(reason?: string): void {
    this.#killReason ??= reason;
    this.#stop.abort();
  }

  #read(line: string, onFrame: (frame: unknown) => void): void {
    let frame: unknown;
    try {
      frame = JSON.parse(line);
    } catch {
      // Programs print banners and warnings here too.
      return this.#keepStderr(`${line}\n`);
    }
    try {
      onFrame(frame);
    } catch (error) {
      this.kill(`Its output could not be understood: ${messageOf(error)}`);
    }
  }

  #keepStderr(text: string): void {
    this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS);
  }

  #exit(how: string, lost: boolean): ProgramExit {
    const tail = stripVTControlCharacters(this.#stderr).trim();
    return { message: `${this.#killReason ?? how}${tail && ` Its last output:\n${tail}`}`, lost };
  }
}
