import { dirname } from 'node:path';

/**
 * Describes each cycle of imports between files, and between folders. A folder's own files count as one unit, and so
 * does each of its subfolders with all that it holds.
 * @param imports Pairs of paths from the project's root: a file, and a file that it imports.
 */
export function findCycles(imports) {
  const betweenFiles = imports.map(([from, to]) => ({ from, to }));
  const betweenFolders = imports.flatMap(([from, to]) => {
    if (dirname(from) === dirname(to)) return [];
    return { from: unitOf(from, to), to: unitOf(to, from), example: `${from} imports ${to}` };
  });
  return [...cyclesIn(betweenFiles), ...cyclesIn(betweenFolders)].map((edges) =>
    [
      `These import each other: ${[...edges.map(({ from }) => from), edges[0].from].join(' → ')}`,
      ...edges.flatMap(({ example }) => example ?? []),
    ].join('\n  '),
  );
}

/** The unit that holds `path`, in the deepest folder that also holds `other`. */
function unitOf(path, other) {
  const [folders, others] = [path, other].map((file) => dirname(file).split('/'));
  const differing = folders.findIndex((name, depth) => name !== others[depth]);
  return differing === -1 ? `${folders.join('/')}/*` : `${folders.slice(0, differing + 1).join('/')}/`;
}

/** A depth-first search, which reports one cycle for each back edge. */
function cyclesIn(edges) {
  const leaving = new Map();
  for (const edge of edges) leaving.set(edge.from, (leaving.get(edge.from) ?? new Map()).set(edge.to, edge));
  const visited = new Set();
  const visit = (node, path) => {
    const start = path.findIndex(({ from }) => from === node);
    if (start !== -1) return [path.slice(start)];
    if (visited.has(node)) return [];
    visited.add(node);
    return [...(leaving.get(node)?.values() ?? [])].flatMap((edge) => visit(edge.to, [...path, edge]));
  };
  return [...leaving.keys()].flatMap((node) => visit(node, []));
}
