// The read tool shows neither a file's encoding nor its line endings, so the write tool keeps them for the model.
import { otherLineBreak, type DecodedText } from './encoding.ts';

const BREAK_NAMES: Record<string, string> = { '\r\n': 'CRLF', '\r': 'CR' };

/** In a file that mixes them, a line keeps the ending that it had, and a new line gets the commoner one. */
function withLineBreaks(old: string, text: string): string {
  const other = otherLineBreak(old);
  if (!old.includes(other) || text.includes(other)) return text;
  if (!/(?<!\r)\n/.test(old)) return text.replaceAll('\n', other);

  const lines = old.split('\n').slice(0, -1);
  const usual = lines.filter((line) => line.endsWith('\r')).length * 2 > lines.length ? '\r' : '';
  const endings = new Map<string, string[]>();
  for (const line of lines.toReversed()) {
    const ending = line.endsWith('\r') ? '\r' : '';
    const bare = ending ? line.slice(0, -1) : line;
    if (!endings.get(bare)?.push(ending)) endings.set(bare, [ending]);
  }
  const fresh = text.split('\n');
  const last = fresh.pop();
  return [...fresh.map((line) => line + (endings.get(line)?.pop() ?? usual)), last].join('\n');
}

function withFinalBreak(old: string, text: string): string {
  if (!old || !text) return text;
  if (!/[\r\n]$/.test(old)) return text.replace(/(?<![\r\n])\r?\n$/, '');
  return /[\r\n]$/.test(text) ? text : text + (text.includes('\r\n') ? '\r\n' : '\n');
}

/**
 * Encodes `content` in the format of the file that it replaces, and lists the features of that format that it kept.
 * @param wasRead Reading hides a final newline. If the model did not read the file, its own ending is taken as meant.
 */
export function keepFormat(old: DecodedText, content: string, wasRead: boolean): { bytes: Buffer; kept: string[] } {
  const text = old.marked ? content.replace(/^\uFEFF/, '') : content;
  const ended = wasRead ? withFinalBreak(old.text, text) : text;
  const broken = withLineBreaks(old.text, ended);
  const kept = [
    old.marked && (old.encoding === 'utf-8' ? 'byte-order mark' : `${old.encoding.toUpperCase()} encoding`),
    broken !== ended && `${BREAK_NAMES[otherLineBreak(old.text)]} line endings`,
    ended !== text && (ended.length > text.length ? 'final newline' : 'lack of a final newline'),
  ];
  return { bytes: old.encode(broken), kept: kept.filter((each) => each !== false) };
}
