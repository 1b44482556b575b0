import { stripVTControlCharacters } from 'node:util';
import { head, shorten } from '#protocol';

export const MAX_LINE_CHARS = 2000;
/** Escapes take room before they are stripped. */
const MAX_RAW_CHARS = 4 * MAX_LINE_CHARS;

/** Turns text that arrives in pieces into the lines that a terminal would end up showing. Blank ones are left out. */
export class LineSplitter {
  private partial = '';
  /** After a carriage return, more text replaces the line, while a line feed ends it as it is. */
  private returned = false;

  constructor(private readonly onLine: (line: string) => void) {}

  add(text: string): void {
    let start = 0;
    for (let end = text.indexOf('\n'); end !== -1; start = end + 1, end = text.indexOf('\n', start)) {
      this.extend(text.slice(start, end));
      this.endLine();
    }
    this.extend(text.slice(start));
  }

  endLine(): void {
    const line = printable(this.partial);
    this.partial = '';
    this.returned = false;
    if (line) this.onLine(shorten(line, MAX_LINE_CHARS));
  }

  private extend(text: string): void {
    let end = text.length;
    while (text[end - 1] === '\r') end--;
    if (end > 0) {
      const start = text.lastIndexOf('\r', end - 1) + 1;
      const kept = this.returned || start > 0 ? '' : this.partial;
      this.partial = kept + head(text.slice(start, end), MAX_RAW_CHARS - kept.length);
      this.returned = false;
    }
    this.returned ||= end < text.length;
  }
}

function printable(raw: string): string {
  return (/\p{Cc}/u.test(raw) ? stripVTControlCharacters(raw).replace(/(?!\t)\p{Cc}/gu, '') : raw).trimEnd();
}
