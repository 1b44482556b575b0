import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '#protocol';
import { bashScript, WORKSPACE, type Outcome, type Sandbox } from '#sandbox';
import { Frames } from './frames.ts';

const STDERR_CHARS = 2000;
const CONTROL_SECONDS = 60;

export interface Launch {
  args: string[];
  env?: Record<string, string>;
  /** Shell that runs first, in the sandbox. It writes the program's settings afresh, since the agent can change them. */
  setUp?: string;
  /** Set if the program is meant to end, so that its end is no crash. */
  brief?: boolean;
}

export interface Placing {
  sandbox: Pick<Sandbox, 'run'>;
  command: string[];
  env: Record<string, string>;
  readOnly: boolean;
  maxFrameBytes: number;
  /** Told of all output. What it returns is a reason to kill the program. */
  onBytes(count: number): string | undefined;
}

export interface Exit {
  /** A sentence, followed by the end of stderr. */
  why: string;
  /** The sandbox went away under it. */
  lost: boolean;
}

function describe(outcome: Outcome): string {
  const how = outcome.kind === 'exited' ? `It exited with code ${outcome.code}.` : 'It was stopped.';
  return 'reached' in outcome && outcome.reached ? `${how} ${outcome.reached}.` : how;
}

/** An agent program in a sandbox, which speaks lines of JSON. Its input stays open for as long as it runs. */
export class Program {
  /** Resolves when it and all that it started are gone. */
  readonly ended: Promise<Exit>;
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  #stderr = '';
  #fault: string | undefined;

  constructor(placing: Placing, { args, env, setUp = ':' }: Launch, onFrame: (frame: unknown) => void) {
    const { sandbox, command, readOnly, maxFrameBytes } = placing;
    const frames = new Frames(maxFrameBytes, (line) => this.#read(line, onFrame));
    const onOutput = (chunk: Buffer, stream: 'stdout' | 'stderr'): void => {
      if (this.#stop.signal.aborted) return;
      const excess = placing.onBytes(chunk.length);
      if (excess) this.kill(excess);
      else if (stream === 'stderr') this.#remember(chunk.toString());
      else if (!frames.write(chunk))
        this.kill(`It wrote a line of over ${maxFrameBytes} bytes (PADDOCK_MAX_HARNESS_FRAME_BYTES).`);
    };
    this.ended = sandbox
      .run({
        argv: bashScript(`set -e\n${setUp}\nexec "$@"`, ...command, ...args),
        env: { ...placing.env, ...env },
        stdin: this.#input,
        cwd: WORKSPACE,
        readOnly,
        timeoutMs: Infinity,
        signal: this.#stop.signal,
        onOutput,
      })
      .then(
        (outcome) => {
          if (!this.#stop.signal.aborted) frames.flush();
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

  /** Rejects if the program ends, or keeps the answer waiting. */
  async control<T>(what: string, answer: Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<string>((resolve) => {
      timer = setTimeout(
        () => resolve(`It did not answer ${what} within ${CONTROL_SECONDS} s.`),
        CONTROL_SECONDS * 1000,
      );
    });
    const failure = Promise.race([late, this.ended.then(({ why }) => why)]).then((why) => {
      throw new Error(why);
    });
    try {
      return await Promise.race([answer, failure]);
    } finally {
      clearTimeout(timer);
    }
  }

  kill(fault?: string): void {
    this.#fault ??= fault;
    this.#stop.abort();
  }

  #read(line: string, onFrame: (frame: unknown) => void): void {
    let frame: unknown;
    try {
      frame = JSON.parse(line);
    } catch {
      // Programs print banners and warnings here too.
      return this.#remember(`${line}\n`);
    }
    try {
      onFrame(frame);
    } catch (error) {
      this.kill(`Its output could not be understood: ${messageOf(error)}`);
    }
  }

  #remember(text: string): void {
    this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS);
  }

  #exit(how: string, lost: boolean): Exit {
    const tail = stripVTControlCharacters(this.#stderr).trim();
    return { why: `${this.#fault ?? how}${tail && ` Its last output:\n${tail}`}`, lost };
  }
}
