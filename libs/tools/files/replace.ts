import { otherLineBreak } from './encoding.ts';

export type Replacement =
  | { kind: 'replaced'; text: string; count: number }
  | { kind: 'absent' | 'ambiguous' | 'too_long' };

/** The lengths of the common prefix and the common suffix of two texts. They do not overlap. */
function sharedEnds(a: string, b: string): [number, number] {
  const most = Math.min(a.length, b.length);
  let start = 0;
  while (start < most && a[start] === b[start]) start++;
  let end = 0;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [start, end];
}

/**
 * Returns a function that gives the ending of the line at a position. Call it with rising positions.
 * A last line with no ending gets that of the line before.
 */
function lineBreaks(text: string, other: string): (position: number) => string {
  if (!text.includes(other)) return () => '\n';
  if (other !== '\r\n') return () => other;
  const last = text.lastIndexOf('\n');
  let next = -1;
  return (position) => {
    if (next < position) next = position > last ? last : text.indexOf('\n', position);
    return text[next - 1] === '\r' ? other : '\n';
  };
}

/**
 * Replaces `before` with `after`, and touches only the part in which they differ. A model sees every line break as LF,
 * so LF matches any, and new lines end like the line they are put in. A CR in either text turns that off.
 */
export function replace(text: string, before: string, after: string, all: boolean, maxLength: number): Replacement {
  const other = before.includes('\r') || after.includes('\r') ? '\n' : otherLineBreak(text);
  const seen = text.replaceAll(other, '\n');
  const first = seen.indexOf(before);
  if (first < 0) return { kind: 'absent' };
  if (!all && seen.includes(before, first + 1)) return { kind: 'ambiguous' };

  let inSeen = 0;
  let inText = 0;
  const advanceTo = (position: number): number => {
    for (; inSeen < position; inSeen++) inText += other === '\r\n' && text.startsWith(other, inText) ? 2 : 1;
    return inText;
  };
  const lineBreakAt = lineBreaks(text, other);

  const [start, end] = sharedEnds(before, after);
  const inserted = after.slice(start, after.length - end);
  let result = '';
  let count = 0;
  for (let at = first; at >= 0; at = seen.indexOf(before, at + before.length)) {
    result += text.slice(inText, advanceTo(at + start));
    result += inserted.replaceAll('\n', lineBreakAt(inText));
    advanceTo(at + before.length - end);
    count++;
    if (result.length > maxLength) return { kind: 'too_long' };
  }
  return { kind: 'replaced', text: result + text.slice(inText), count };
}
