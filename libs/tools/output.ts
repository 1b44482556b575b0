import { StringDecoder } from 'node:string_decoder';
import { head, messageOf, shorten, storableText, tail } from '#protocol';
import type { Capture } from '#sandbox';
import { hexPreview } from './encoding.ts';
import type { ToolContext } from './tool.ts';

const SAMPLE_CHARS = 2000;
const BINARY_SHARE = 0.3;

function looksBinary(text: string): boolean {
  const sample = head(text, SAMPLE_CHARS);
  const readable = sample.replaceAll('\0', '').replaceAll('\uFFFD', '');
  return sample.length - readable.length > sample.length * BINARY_SHARE;
}

/** One command's output. Memory holds its two ends; the rest goes to a capture, and its start to the live stream. */
export class CommandOutput {
  readonly #context: ToolContext;
  readonly #decoder = new StringDecoder('utf8');
  /** All the bytes, for as long as they might fit in the result. */
  readonly #first: Buffer[] = [];
  #capture: Capture | undefined;
  #start = '';
  #end = '';
  #chars = 0;
  #bytes = 0;

  constructor(context: ToolContext) {
    this.#context = context;
  }

  add(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#capture) this.#capture.write(chunk);
    else this.#first.push(chunk);
    this.#addText(this.#decoder.write(chunk));
    if (this.#chars > this.#context.limits.resultChars) this.#openCapture();
  }

  /** The text for the result, at most `room` long. */
  async finish(room: number): Promise<string> {
    this.#addText(this.#decoder.end());
    const binary = looksBinary(this.#start);
    if (!binary && this.#chars <= room) return this.#start;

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
    const limit = this.#context.limits.resultChars;
    if (this.#chars <= limit) {
      const fitting = head(text, limit - this.#chars);
      this.#start += fitting;
      const note = fitting === text ? '' : '\n[Live output stops here. The result will show the end.]\n';
      if (text) this.#context.onOutput(storableText(fitting) + note);
    }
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
      // The message goes on to name a path of the host.
      return `the output could not be saved (${shorten(messageOf(error).split(',')[0] ?? '', 60)})`;
    }
    const part = this.#bytes > captureBytes ? `the first ${captureBytes} of ${this.#bytes} bytes are` : 'all of it is';
    return `${part} in ${capture.path}`;
  }
}
