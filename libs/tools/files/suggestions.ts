// Suggests what a model probably meant, when a path or a text does not exist exactly as it was typed.
import { posix } from 'node:path';
import { shorten } from '#protocol';

const MAX_NAMES = 3;
const MAX_TEXT_CHARS = 500_000;
const MAX_SHOWN_CHARS = 2000;

/** Removes what a reader overlooks: spaces, invisible characters, accents, case and the shape of quotes and dashes. */
const fold = (text: string): string =>
  text
    .normalize('NFKD')
    .replaceAll(/[\s\p{Cf}\p{M}]/gu, '')
    .replaceAll(/[‘’“”"]/g, "'")
    .replaceAll(/\p{Pd}/gu, '-')
    .toUpperCase();

/** Writes a JSON string that escapes each character that is easily mistaken for another. */
const escaped = (text: string): string =>
  JSON.stringify(text).replaceAll(/(?![ -])[\p{Z}\p{C}\p{M}\p{Pd}‘’“”]/gu, (character) =>
    character.replaceAll(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

/** A path that does not exist. */
export interface MissingPath {
  /** The end of the path, from the first name in it that is not there. */
  rest: string;
  /** The entries of the folder that lacks that name. */
  names: string[];
}

/** Says that `path` does not exist, and suggests similar paths. It opens none, since the policy judged only this one. */
export function notFound(path: string, { rest, names }: MissingPath): string {
  const [sought = '', ...below] = rest.split('/');
  const stem = (name: string): string => fold(posix.parse(name).name);
  const others = names.filter((name) => name !== sought);
  const lookalikes = others.filter((name) => fold(name) === fold(sought));
  const folder = path.endsWith(rest) ? path.slice(0, -rest.length) : '';
  const suggested = (lookalikes.length > 0 ? lookalikes : others.filter((name) => stem(name) === stem(sought)))
    .slice(0, MAX_NAMES)
    .map((name) => escaped(folder + [name, ...below].join('/')));
  return `${path} does not exist.${suggested.length > 0 ? ` Did you mean ${suggested.join(' or ')}?` : ''}`;
}

/** Maps an index in `fold(line)` back to the start and end of that character in `line`. */
function originalSpan(line: string, foldedIndex: number): [number, number] {
  let passed = 0;
  for (const { 0: character, index } of line.matchAll(/[^]\p{M}*/gu)) {
    passed += /^[!-~]$/.test(character) ? 1 : fold(character).length;
    if (passed > foldedIndex) return [index, index + character.length];
  }
  return [line.length, line.length];
}

/** The part of the lines that reads like `sought`, and the number of its first line. */
function lookalike(lines: string[], sought: string): { number: number; text: string } | undefined {
  const needle = fold(sought);
  const foldedLines = lines.map(fold);
  const at = needle ? foldedLines.join('').indexOf(needle) : -1;
  if (at < 0) return undefined;
  const find = (foldedIndex: number) => {
    let [row, left] = [0, foldedIndex];
    while (left >= (foldedLines[row]?.length ?? Infinity)) left -= foldedLines[row++]?.length ?? 0;
    const line = lines[row] ?? '';
    return { row, line, place: originalSpan(line, left) };
  };
  const [first, last] = [find(at), find(at + needle.length - 1)];
  const start = /\S/.test(first.line.slice(0, first.place[0])) ? first.place[0] : 0;
  const after = last.line.slice(last.place[1]);
  const whole = lines.slice(first.row, last.row + 1).join('\n');
  return { number: first.row + 1, text: whole.slice(start, whole.length - (/\S/.test(after) ? after.length : 0)) };
}

/** Guesses where `sought` is, by finding the line that shares the most words with the longest line of `sought`. */
function similarRange(lines: string[], sought: string[]): [number, number] | undefined {
  const wordsOf = (line: string) => new Set(line.match(/[\p{L}\p{N}_]+/gu));
  const longest = sought.reduce((best, line) => (line.length > best.length ? line : best));
  const words = wordsOf(longest);
  const shared = lines.map((line) => [...wordsOf(line)].filter((word) => words.has(word)).length);
  const most = shared.reduce((best, count) => Math.max(best, count), 0);
  if (most === 0 || most < words.size / 2) return undefined;
  const first = Math.max(1, shared.indexOf(most) + 1 - sought.indexOf(longest));
  return [first, Math.min(lines.length, first + sought.length - 1)];
}

/**
 * Advice for an edit whose text is not in the file. It quotes only what reads the same as the model's own text, since
 * the policy may let a session edit a file that it may not read.
 */
export function suggestMatch(text: string, oldString: string): string {
  const copy = 'copy the text with its spaces but without the line numbers.';
  if (text.length + oldString.length > MAX_TEXT_CHARS) return `Read the file, and ${copy}`;
  const lines = text.split(/\r\n|\r|\n/);
  const found = lookalike(lines, oldString) ?? lookalike(lines, oldString.replaceAll(/^ *\d+\t/gm, ''));
  if (!found) {
    const range = similarRange(lines, oldString.split('\n'));
    return range
      ? `The most similar text is at view_range [${range.join(', ')}]: read it, and ${copy}`
      : `Read the file, and ${copy}`;
  }
  return `Line ${found.number} has nearly the same. As a JSON string, the file's text is:\n${shorten(escaped(found.text), MAX_SHOWN_CHARS)}`;
}
