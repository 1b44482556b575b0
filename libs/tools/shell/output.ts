import { StringDecoder } from 'node:string_decoder';
import { head, messageOf, shorten, storableText, tail } from '#protocol';
import type { Capture } from '#sandbox';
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
  #capture: Capture | undefined;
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
    this.#bytes += chunk.length;
    if (this.#capture) this.#capture.write(chunk);
    else this.#first.push(chunk);
    this.#addText(this.#decoder.write(chunk));
    if (this.#bytes > this.#context.limits.resultChars * MAX_BYTES_PER_CHAR) this.#openCapture();
  }

  /** The text for the result, at most `room` long. */
  async finish(room: number): Promise<string> {
    this.#addText(this.#decoder.end());
    this.#keep(this.#terminal?.screen ?? '');
    const binary = looksBinary(this.#sample);
    if (!binary && this.#chars <= room) {
      if (this.#capture) await this.#closeCapture();
      return this.#start;
    }

    const advice = await this.#closeCapture();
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

  #openCapture(): Capture {
    if (!this.#capture) {
      this.#capture = this.#context.sandbox.openCapture(this.#context.callId, this.#context.limits.captureBytes);
      this.#capture.write(Buffer.concat(this.#first));
    }
    return this.#capture;
  }

  async #closeCapture(): Promise<string> {
    const capture = this.#openCapture();
    const { captureBytes } = this.#context.limits;
    try {
      await capture.close();
    } catch (error) {
      // The rest of the message, after the comma, names a path on the host.
      return `the output could not be saved (${shorten(messageOf(error).split(',')[0] ?? '', 60)})`;
    }
    const part = this.#bytes > captureBytes ? `the first ${captureBytes} of ${this.#bytes} bytes are` : 'all of it is';
    return `${part} in ${capture.path}`;
  }
}
