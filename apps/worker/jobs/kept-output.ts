import { head, storableText, tail, type JobOutput } from '#protocol';

const START_SHARE = 0.25;

/** The start and the latest of a job's output, within a cap. */
export class KeptOutput {
  /** Of all that was ever added. */
  length = 0;
  private start = '';
  private end = '';
  private readonly startChars: number;
  private readonly endChars: number;

  constructor(maxChars: number) {
    this.startChars = Math.floor(maxChars * START_SHARE);
    this.endChars = maxChars - this.startChars;
  }

  add(text: string): void {
    const early = this.length === this.start.length ? head(text, this.startChars - this.start.length) : '';
    this.length += text.length;
    this.start += early;
    this.end += text.slice(early.length);
    if (this.end.length > 2 * this.endChars) this.end = tail(this.end, this.endChars);
  }

  read(): JobOutput {
    const end = tail(this.end, this.endChars);
    const missing = this.length - this.start.length - end.length;
    const note = missing > 0 ? `\n[… ${missing} characters were not kept …]\n` : '';
    return { output: storableText(this.start + note + end), truncated: missing > 0 };
  }
}
