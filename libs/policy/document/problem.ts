export type Location = readonly (string | number)[];

/** Something wrong with a document, before its line is looked up. */
export interface Remark {
  at: Location;
  message: string;
}

function distance(first: string, second: string): number {
  let row = Array.from({ length: second.length + 1 }, (_, column) => column);
  for (let line = 0; line < first.length; line++) {
    const next = [line + 1];
    for (let column = 0; column < second.length; column++) {
      const replaced = (row[column] ?? 0) + Number(first[line] !== second[column]);
      next.push(Math.min(replaced, (row[column + 1] ?? 0) + 1, (next[column] ?? 0) + 1));
    }
    row = next;
  }
  return row.at(-1) ?? 0;
}

/** The known name that takes the fewest edits to reach. */
export function nearest(given: string, known: readonly string[]): string {
  const distances = known.map((name) => distance(given.slice(0, 40).toLowerCase(), name));
  return known[distances.indexOf(Math.min(...distances))] ?? '';
}
