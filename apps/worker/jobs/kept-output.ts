import { head, storableText, tail, type JobOutput } from '#protocol';
import { Terminal } from '#tools';

const START_SHARE = 0.25;

/** Keeps the start and the end of a job's output, as a terminal shows it, within a cap. */
export class KeptOutput {
  /** The length of all the text that was ever added. */
  length = 0;
  private readonly terminal = new Terminal((text) => (this.scrolled = this.extended(text, 2)));
  /** What has left the terminal's screen. */
  private scrolled = { start: '', end: '', length: 0 };
  private readonly startChars: number;
  private readonly endChars: number;

  constructor(maxChars: number) {
    this.startChars = Math.floor(maxChars * START_SHARE);
    this.endChars = maxChars - this.startChars;
  }

  add(text: string, stream?: string): void {
    this.length += text.length;
    this.terminal.write(text, stream);
  }

  /** Counts output from the middle that never arrived. Each of its bytes is taken for a character. */
  skip(bytes: number): void {
    this.length += bytes;
    this.scrolled = { ...this.scrolled, length: this.scrolled.length + bytes };
  }

  read(): JobOutput {
    const { start, end, length } = this.extended(this.terminal.screen, 1);
    const missing = length - start.length - end.length;
    const note = missing > 0 ? `\n[… ${missing} characters were not kept …]\n` : '';
    return { output: storableText(start + note + end), truncated: missing > 0 };
  }

  /** @param slack The end is cut only once it is this many times too long, since each cut copies it. */
  private extended(text: string, slack: number): KeptOutput['scrolled'] {
    const { start, end, length } = this.scrolled;
    const early = length === start.length ? head(text, this.startChars - start.length) : '';
    const latest = end + text.slice(early.length);
    return {
      start: start + early,
      end: latest.length > slack * this.endChars ? tail(latest, this.endChars) : latest,
      length: length + text.length,
    };
  }
}
