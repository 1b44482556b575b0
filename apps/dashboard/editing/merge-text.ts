import { diffArrays } from 'diff';

/** The base's lines from `from` up to `to` become `lines`. */
interface LineEdit {
  from: number;
  to: number;
  lines: string[];
}

const linesOf = (text: string): string[] => text.split(/\r?\n/);

function editsOf(base: string[], text: string): LineEdit[] | undefined {
  const changes = diffArrays(base, linesOf(text), { timeout: 500 });
  if (!changes) return undefined;
  const edits: LineEdit[] = [];
  let from = 0;
  for (const { added, removed, value } of changes) {
    const to = added ? from : from + value.length;
    const lines = added ? value : [];
    const last = edits.at(-1);
    if (added || removed) {
      if (last?.to === from) Object.assign(last, { to, lines: [...last.lines, ...lines] });
      else edits.push({ from, to, lines });
    }
    from = to;
  }
  return edits;
}

/** Both sets of changes to `base`, or null if they change the same lines. Additions at one place are both kept. */
export function merge(base: string, theirs: string, mine: string): string | null {
  const lines = linesOf(base);
  const [first, second] = [editsOf(lines, theirs), editsOf(lines, mine)];
  if (!first || !second) return null;
  const distinct = new Map([...first, ...second].map((edit) => [JSON.stringify(edit), edit]));
  const pieces = [];
  let at = 0;
  for (const edit of [...distinct.values()].toSorted((a, b) => a.from - b.from || a.to - b.to)) {
    if (edit.from < at) return null;
    pieces.push(lines.slice(at, edit.from), edit.lines);
    at = edit.to;
  }
  return [...pieces, lines.slice(at)].flat().join('\n');
}
