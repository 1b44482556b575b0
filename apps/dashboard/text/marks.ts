export type TextSpan = readonly [start: number, end: number];

/** Splits `text` into marked and unmarked runs. Spans may nest, overlap or reach past its end. */
export function splitAtMarks(text: string, spans: readonly TextSpan[]): { text: string; marked: boolean }[] {
  const runs = [];
  let at = 0;
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    if (end <= Math.max(at, start)) continue;
    const from = Math.max(at, start);
    runs.push({ text: text.slice(at, from), marked: false }, { text: text.slice(from, end), marked: true });
    at = end;
  }
  return [...runs, { text: text.slice(at), marked: false }].filter((run) => run.text !== '');
}
