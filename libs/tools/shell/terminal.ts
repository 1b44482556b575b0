import { head } from '#protocol';

/** The cursor reaches this many lines. Those above have scrolled away, and no longer change. */
const ROWS = 100;
/** A longer line wraps, which bounds the cost of one escape sequence. Wrapping adds no line break to the text. */
const COLUMNS = 4096;
/** How far right a move may put the cursor in an empty line. Programs ask for 999 to find the edge. */
const MAX_INDENT = 200;
const MAX_SEQUENCE_CHARS = 256;
/** A sequence costs a shared worker a microsecond or more, so beyond this rate they are stripped and not interpreted. */
const SEQUENCES = { burst: 100_000, perMs: 20 };

// The grammar is that of ECMA-48. A string such as a title also ends at a line feed, so that a stray opener cannot
// swallow all that follows. Each form matches when it is cut short too, which is how a split one is found.
const CSI = String.raw`\x1b\[(?<parameters>[0-?]*)[ -/]*(?<command>[@-~])?`;
const STRING = String.raw`\x1b[\]PX^_][^\x07\x1b\n]*(?<bell>\x07)?`;
const ESCAPE = String.raw`\x1b(?<intermediates>[ -/]*)(?<final>[0-~])?`;
const CONTROL = String.raw`(?<control>[\x01-\x08\x0b-\x1f\x7f-\x9f])`;
const SEQUENCE = new RegExp([CSI, STRING, ESCAPE, CONTROL].join('|'), 'g');
/** From the start of a line, or a carriage return, to a carriage return that more text follows. */
const OVERWRITTEN = /(?<![^\r\n])[^\r\n]*\r(?=[^\r\n])/g;

/** Overwriting half of a wide character blanks the other half. */
const blankHalves = (text: string): string => (text.isWellFormed() ? text : text.replaceAll(/\p{Cs}/gu, ' '));

/**
 * Turns a program's output into the plain text that a terminal would end up showing. Text without control characters
 * passes unchanged, and so do tabs and NULs. The whole text is what `onScroll` was given, followed by `screen`.
 */
export class Terminal {
  /** Called with each line as the cursor leaves it at a line feed, and with each full row of a line that wraps. */
  onLine: ((text: string, wraps: boolean) => void) | undefined;
  readonly #onScroll: (text: string) => void;
  /** For each stream, the start of a sequence whose end has not arrived yet. */
  readonly #unfinished = new Map<string, string>();
  #rows = [''];
  #row = 0;
  #column = 0;
  #saved = { row: 0, column: 0 };
  #budget = SEQUENCES.burst;
  #refilledAt = performance.now();

  constructor(onScroll: (text: string) => void = () => undefined) {
    this.#onScroll = onScroll;
  }

  /** The lines that can still change. */
  get screen(): string {
    return this.#rows.slice(0, Math.max(this.#row, this.#rows.findLastIndex(Boolean)) + 1).join('\n');
  }

  /** The line that the cursor is in. */
  get line(): string {
    return this.#rows[this.#row] ?? '';
  }

  /** @param stream Streams share the screen, but one cannot break into a sequence of another. */
  write(piece: string, stream = ''): void {
    const text = this.#stripFlood((this.#unfinished.get(stream) ?? '') + piece);
    this.#unfinished.delete(stream);
    let at = 0;
    for (const { 0: sequence, index, groups = {} } of text.matchAll(SEQUENCE)) {
      if (index > at) this.#print(text.slice(at, index));
      at = index + sequence.length;
      this.#budget--;
      const { parameters = '', command, bell, intermediates, final, control } = groups;
      if (command) this.#runCommand(command, parameters);
      else if (control) this.#control(control);
      else if (final && !intermediates) this.#escape(final);
      else if (!bell && !final && at === text.length)
        this.#unfinished.set(stream, sequence.slice(0, MAX_SEQUENCE_CHARS));
    }
    this.#print(text.slice(at));
  }

  /** While the budget is spent, prints the text without its sequences. Returns the last one, which may be incomplete. */
  #stripFlood(text: string): string {
    const now = performance.now();
    this.#budget = Math.min(SEQUENCES.burst, this.#budget + (now - this.#refilledAt) * SEQUENCES.perMs);
    this.#refilledAt = now;
    if (this.#budget > 0) return text;
    const last = text.lastIndexOf('\x1b');
    const end = last >= 0 && text.length - last < MAX_SEQUENCE_CHARS ? last : text.length;
    if (/^[^\r\n]*\r[^\n]/.test(text)) this.#column = 0;
    this.#print(text.slice(0, end).replaceAll(OVERWRITTEN, '').replaceAll(SEQUENCE, ''));
    return text.slice(end);
  }

  #print(text: string): void {
    const lines = this.#skipAhead(text).split('\n');
    for (const [index, line] of lines.entries()) {
      if (index > 0) this.#lineFeed();
      for (let rest = line; rest;) {
        const fitting = head(rest, COLUMNS - this.#column);
        this.#put(fitting);
        rest = rest.slice(fitting.length);
        if (rest) this.#wrap();
      }
    }
  }

  /** A fast path: lines that would only scroll by go to `onScroll` in one piece. Returns the rest of the text. */
  #skipAhead(text: string): string {
    if (this.onLine || this.#row < this.#rows.length - 1 || this.#column < this.line.length) return text;
    let end = text.length;
    for (let lines = 0; lines < ROWS && end > 0; lines++) end = text.lastIndexOf('\n', end - 1);
    if (end <= 0 || this.#column > this.line.length) return text;
    this.#onScroll(this.#rows.join('\n') + text.slice(0, end + 1));
    this.#clear();
    return text.slice(end + 1);
  }

  #put(text: string): void {
    const { line } = this;
    const start = line.slice(0, this.#column).padEnd(this.#column) + text;
    // A program wipes a line by printing spaces over it.
    this.#rows[this.#row] =
      this.#column < line.length ? blankHalves(start + line.slice(start.length)).trimEnd() : start;
    this.#column = start.length;
  }

  #lineFeed(): void {
    this.onLine?.(this.line, false);
    this.#column = 0;
    if (this.#row < ROWS - 1) {
      this.#rows[++this.#row] ??= '';
    } else {
      this.#onScroll(`${this.#rows.shift()}\n`);
      this.#rows.push('');
    }
  }

  #wrap(): void {
    this.onLine?.(this.line, true);
    this.#onScroll(this.#rows.splice(0, this.#row + 1, '').join('\n'));
    this.#row = this.#column = 0;
  }

  #clear(): void {
    this.#rows = [''];
    this.#row = this.#column = 0;
  }

  #moveTo(row: number, column: number): void {
    this.#row = Math.max(0, Math.min(row, ROWS - 1));
    while (this.#rows.length <= this.#row) this.#rows.push('');
    this.#column = Math.max(0, Math.min(column, Math.max(this.line.length, this.#column, MAX_INDENT)));
  }

  /** Blanks the line's columns from `from` up to `to`, or with `close` takes them out. */
  #erase(from: number, to: number, close = false): void {
    const { line } = this;
    if (from >= line.length) return;
    const gap = close ? '' : ' '.repeat(Math.min(to, line.length) - from);
    this.#rows[this.#row] = blankHalves(line.slice(0, from) + gap + line.slice(to)).trimEnd();
  }

  #control(character: string): void {
    if (character === '\r') this.#column = 0;
    else if (character === '\b') this.#column = Math.max(0, this.#column - 1);
    else if (character === '\v' || character === '\f') this.#lineFeed();
  }

  #escape(final: string): void {
    if (final === '7') this.#saved = { row: this.#row, column: this.#column };
    else if (final === '8') this.#moveTo(this.#saved.row, this.#saved.column);
    else if (final === 'M') this.#moveTo(this.#row - 1, this.#column);
    else if (final === 'E') this.#lineFeed();
    else if (final === 'c') this.#clear();
  }

  #runCommand(command: string, parameters: string): void {
    if (command === 'm') return;
    // A full-screen program draws on a screen of its own. What came before it stays, and so does its last picture.
    if (/^\?(47|1047|1049)$/.test(parameters)) {
      const { screen } = this;
      this.#onScroll(screen.replace(/(?<=[^\n])$/, '\n'));
      return this.#clear();
    }
    if (/[^\d;]/.test(parameters)) return;
    const [first = 0, second = 0] = parameters.split(';', 2).map(Number);
    const [count, row, column] = [first || 1, this.#row, this.#column];
    switch (command) {
      case 'A':
      case 'F':
        return this.#moveTo(row - count, command === 'A' ? column : 0);
      case 'B':
      case 'E':
        return this.#moveTo(row + count, command === 'B' ? column : 0);
      case 'C':
        return this.#moveTo(row, column + count);
      case 'D':
        return this.#moveTo(row, column - count);
      case 'G':
        return this.#moveTo(row, count - 1);
      case 'H':
      case 'f':
        return this.#moveTo(count - 1, second - 1);
      case 'd':
        return this.#moveTo(count - 1, column);
      case 'J':
      case 'K':
        if (first > 2) return;
        if (command === 'J' && first !== 0) this.#rows.fill('', 0, row);
        if (command === 'J' && first !== 1) this.#rows.length = row + 1;
        return this.#erase(first === 0 ? column : 0, first === 1 ? column + 1 : Infinity);
      case 'P':
      case 'X':
        return this.#erase(column, column + count, command === 'P');
      case 's':
      case 'u':
        return this.#escape(command === 's' ? '7' : '8');
    }
  }
}
