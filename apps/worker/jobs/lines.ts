import { shorten } from '#protocol';
import { Terminal } from '#tools';

export const MAX_LINE_CHARS = 2000;

/** Turns text that arrives in pieces into lines, each as a terminal shows it when it ends. Blank ones are left out. */
export class TerminalLines {
  private readonly terminal = new Terminal();
  /** The first row of a line that wraps. A row is longer than MAX_LINE_CHARS, so the other rows are not needed. */
  private start: string | undefined;

  constructor(onLine: (line: string) => void) {
    this.terminal.onLine = (text, wraps) => {
      const start = this.start ?? text;
      this.start = wraps ? start : undefined;
      const line = wraps ? '' : start.replaceAll('\0', '').trimEnd();
      if (line) onLine(shorten(line, MAX_LINE_CHARS));
    };
  }

  add(text: string): void {
    this.terminal.write(text);
  }

  endLine(): void {
    this.terminal.write('\n');
  }
}
