import { PassThrough, type Readable } from 'node:stream';
import { isObject, parseJson, shorten, storableText } from '#protocol';
import { McpError } from './errors.ts';

const NEWLINE = 10;
/** Each line costs far more to read than its bytes suggest, and is read on the worker's one thread. */
const MAX_LINES = 15_000;
const KEPT_STDERR_BYTES = 1500;
/** The limit until the first request sets one. */
const INITIAL_MAX_BYTES = 1024 * 1024;

/** Runs a server. It never rejects, and resolves to words that follow "The MCP server X" and say how it ended. */
export type StdioProgram = (streams: {
  stdin: Readable;
  signal: AbortSignal;
  onOutput: (chunk: Buffer, stream: 'stdout' | 'stderr') => void;
}) => Promise<string>;

/** A server's process, as messages of one line each. What it may send between two `allow`s is bounded, asked for or not. */
export class StdioProcess {
  /** Gets every line of stdout that is a JSON object. */
  onMessage: (message: Record<string, unknown>) => void = () => undefined;
  readonly #stdin = new PassThrough();
  readonly #ended = new AbortController();
  #partial: Buffer[] = [];
  #stderr: Buffer = Buffer.alloc(0);
  #strayLine: string | undefined;
  #allowance = { maxBytes: INITIAL_MAX_BYTES, bytes: 0, lines: 0 };

  constructor(program: StdioProgram) {
    const onOutput = (chunk: Buffer, stream: string): void => this.#onOutput(chunk, stream);
    void program({ stdin: this.#stdin, signal: this.ended, onOutput }).then((how) => this.stop(how + this.diagnosis));
  }

  /** Aborts with an `McpError`. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get diagnosis(): string {
    const stderr = storableText(this.#stderr.toString()).trim();
    const stray =
      this.#strayLine === undefined
        ? ''
        : `. Its stdout has a line that is no message: ${JSON.stringify(this.#strayLine)}`;
    return stray + (stderr && `. Its stderr ends with: ${JSON.stringify(stderr)}`);
  }

  /** Begins a new count. A line that is not finished stays in it. */
  allow(maxBytes: number): void {
    this.#allowance = { maxBytes, bytes: this.#partial.reduce((sum, { length }) => sum + length, 0), lines: 0 };
  }

  send(message: object): void {
    if (this.ended.aborted) return;
    // A server's own requests are answered, so one that never reads could otherwise pile up the answers here.
    if (this.#stdin.writableLength > this.#allowance.maxBytes) this.stop('does not read its input');
    else this.#stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Kills the process. The first reason counts. */
  stop(reason: string): void {
    this.#ended.abort(new McpError(reason));
    this.#stdin.destroy();
    this.#partial = [];
  }

  #onOutput(chunk: Buffer, stream: string): void {
    if (this.ended.aborted) return;
    const allowance = this.#allowance;
    if ((allowance.bytes += chunk.length) > allowance.maxBytes)
      return this.stop(`sent more than ${allowance.maxBytes} bytes (PADDOCK_MAX_MCP_REPLY_BYTES)`);
    if (stream === 'stderr') {
      this.#stderr = Buffer.concat([this.#stderr, chunk.subarray(-KEPT_STDERR_BYTES)]).subarray(-KEPT_STDERR_BYTES);
      return;
    }
    let rest = chunk;
    for (let end; (end = rest.indexOf(NEWLINE)) !== -1; rest = rest.subarray(end + 1)) {
      if (++allowance.lines > MAX_LINES) return this.stop(`sent more than ${MAX_LINES} lines`);
      this.#onLine(Buffer.concat([...this.#partial.splice(0), rest.subarray(0, end)]).toString());
    }
    if (rest.length > 0) this.#partial.push(rest);
  }

  /** Many servers print a banner, so a line that is no message is skipped. */
  #onLine(line: string): void {
    const message = parseJson(line);
    if (isObject(message)) this.onMessage(message);
    else if (line.trim()) this.#strayLine ??= shorten(storableText(line), 200);
  }
}
