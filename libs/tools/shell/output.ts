import { StringDecoder } from 'node:string_decoder';
import { head, storableText, tail } from '#protocol';
import type { Captured, Command } from '#sandbox';
import type { ToolContext } from '../base/tool.ts';
import { hexPreview, MAX_BYTES_PER_CHAR } from '../files/encoding.ts';
import { Terminal } from './terminal.ts';

const SAMPLE_CHARS = 2000;
const BINARY_SHARE = 0.3;

function looksBinary(sample: string): boolean {
  const readable = sample.replaceAll('\0', '').replaceAll('\uFFFD', '');
  return sample.length - readable.length > sample.length * BINARY_SHARE;
}

/** Streams the start of a command's output to clients. The stream can only grow, so a redrawn line is sent again. */
class LiveOutput {
  readonly #terminal = new Terminal();
  readonly #context: ToolContext;
  #room: number;
  /** The part of the cursor's line that has been sent. */
  #shown = '';
  #fresh = '';

  constructor(context: ToolContext) {
    this.#context = context;
    this.#room = context.limits.resultChars;
    this.#terminal.onLine = (line, wraps) => {
      this.#show(line);
      this.#fresh += wraps ? '' : '\n';
      this.#shown = '';
    };
  }

  add(text: string): void {
    if (this.#room < 0) return;
    this.#terminal.write(text);
    this.#show(this.#terminal.line);
    const fitting = head(this.#fresh, this.#room);
    this.#room -= this.#fresh.length;
    const note = this.#room < 0 ? '\n[Live output stops here. The result will show the end.]\n' : '';
    if (this.#fresh) this.#context.onOutput(storableText(fitting) + note);
    this.#fresh = '';
  }

  #show(line: string): void {
    if (!line || this.#fresh.length > this.#room) return;
    this.#fresh += line.startsWith(this.#shown) ? line.slice(this.#shown.length) : `\n${line}`;
    this.#shown = line;
  }
}

/** One command's output. Only its two ends stay in memory. Long output is saved in a capture file. */
export class CommandOutput {
  readonly #context: ToolContext;
  readonly #decoder = new StringDecoder('utf8');
  readonly #terminal: Terminal | undefined;
  readonly #live: LiveOutput;
  /** All the bytes, until there are too many to keep in memory. */
  readonly #first: Buffer[] = [];
  #sample = '';
  #start = '';
  #end = '';
  #chars = 0;
  #bytes = 0;

  /** @param options With `terminal`, the result is what a terminal would show. The capture has the bytes as they came. */
  constructor(context: ToolContext, options = { terminal: false }) {
    this.#context = context;
    this.#live = new LiveOutput(context);
    if (options.terminal) this.#terminal = new Terminal((text) => this.#keep(text));
  }

  add(chunk: Buffer): void {
    if (this.#bytes <= this.capture.afterBytes) this.#first.push(chunk);
    this.#bytes += chunk.length;
    this.#addText(this.#decoder.write(chunk));
  }

  /** Counts output from the middle that never arrived. Each of its bytes is taken for a character. */
  skip(bytes: number): void {
    this.#bytes += bytes;
    this.#chars += bytes;
  }

  /** Asks the sandbox to save output that is too long to keep in memory. */
  get capture(): NonNullable<Command['capture']> {
    const { callId: name, limits } = this.#context;
    return { name, afterBytes: limits.resultChars * MAX_BYTES_PER_CHAR, maxBytes: limits.captureBytes };
  }

  /**
   * The text for the result, at most `room` long.
   * @param captured What the sandbox has saved, if anything.
   */
  async finish(room: number, captured?: Captured): Promise<string> {
    this.#addText(this.#decoder.end());
    this.#keep(this.#terminal?.screen ?? '');
    const binary = looksBinary(this.#sample);
    if (!binary && this.#chars <= room) return this.#start;

    const advice = this.#adviceOn(captured ?? (await this.#save()));
    if (binary) {
      const preview = hexPreview(Buffer.concat(this.#first));
      return `[${this.#bytes} bytes of binary output, starting ${preview}; ${advice}]`;
    }
    const note = (missing: number): string => `\n[… ${missing} characters left out; ${advice} …]\n`;
    const half = Math.floor((room - note(this.#chars).length) / 2);
    const [start, end] = [head(this.#start, half), tail(this.#end, half)];
    return start + note(this.#chars - start.length - end.length) + end;
  }

  #addText(text: string): void {
    this.#sample += head(text, SAMPLE_CHARS - this.#sample.length);
    this.#live.add(text);
    if (this.#terminal) this.#terminal.write(text);
    else this.#keep(text);
  }

  #keep(text: string): void {
    const limit = this.#context.limits.resultChars;
    if (this.#chars <= limit) this.#start += head(text, limit - this.#chars);
    this.#chars += text.length;
    this.#end += text;
    if (this.#end.length > 2 * limit) this.#end = tail(this.#end, limit);
  }

  async #save(): Promise<Captured> {
    const { name, maxBytes } = this.capture;
    const content = Buffer.concat(this.#first);
    if (content.length < this.#bytes) return { problem: 'its sandbox was lost' };
    return this.#context.sandbox.saveCapture(name, content, maxBytes);
  }

  #adviceOn(captured: Captured): string {
    if ('problem' in captured) return `the output could not be saved (${captured.problem})`;
    const { maxBytes } = this.capture;
    const part = this.#bytes > maxBytes ? `the first ${maxBytes} of ${this.#bytes} bytes are` : 'all of it is';
    return `${part} in ${captured.path}`;
  }
}
