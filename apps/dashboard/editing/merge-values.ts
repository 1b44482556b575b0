import { isObject } from '#protocol';
import { merge } from './merge-text.ts';

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** Splits a list that was typed into one field. */
export const entriesIn = (text: string): string[] => text.match(/[^\s,]+/g) ?? [];

/**
 * Returns the fields of the request `after` that differ from `before`, the request that would change nothing.
 * @param nested The paths of objects that the gateway patches key by key. Each keeps its `type`, which the gateway requires.
 */
export function changesOf<Body extends object>(
  before: Body,
  after: Body,
  nested: readonly string[] = [],
  path = '',
): Partial<Body> {
  const fields = Object.entries(after).flatMap(([name, value]: [string, unknown]) => {
    const old: unknown = Reflect.get(before, name);
    if (same(old, value)) return path && name === 'type' ? [[name, value]] : [];
    const deeper = nested.includes(path + name) && isObject(old) && isObject(value);
    return [[name, deeper ? changesOf(old, value, nested, `${path}${name}.`) : value]];
  });
  return Object.fromEntries(fields) as Partial<Body>;
}

const keyOf = (entry: unknown): unknown => (isObject(entry) ? (entry.id ?? entry.name ?? entry.skill_id) : entry);

/**
 * Merges this user's edits of `base` with what someone else saved meanwhile. Lists merge entry by entry, so that adding
 * a host does not bring back one that was removed. Where both changed the same thing, `mine` stays and `clashes` is set.
 * @param lists The fields whose text is a list.
 */
export function mergeValues<Values>(base: Values, theirs: Values, mine: Values, lists: readonly string[] = []) {
  let clashes = false;
  const clash = (kept: unknown): unknown => {
    clashes = true;
    return kept;
  };

  function mergeList(was: unknown[], other: unknown[], own: unknown[]): unknown {
    const byKey = (list: unknown[]) => new Map(list.map((entry) => [keyOf(entry), entry]));
    const [a, b, c] = [byKey(was), byKey(other), byKey(own)];
    // Entries that share a key cannot be told apart, and merging by key would lose one.
    if (own.some((entry) => !same(entry, c.get(keyOf(entry))))) return clash(own);
    return [...new Set([...c.keys(), ...b.keys()])]
      .map((key) => mergeOne(a.get(key), b.get(key), c.get(key), ''))
      .filter((entry) => entry !== undefined);
  }

  function mergeOne(was: unknown, other: unknown, own: unknown, name: string): unknown {
    if (same(own, was)) return other;
    if (same(other, was) || same(other, own)) return own;
    if (Array.isArray(was) && Array.isArray(other) && Array.isArray(own)) return mergeList(was, other, own);
    if (isObject(was) && isObject(other) && isObject(own)) {
      const keys = Object.keys({ ...own, ...other });
      return Object.fromEntries(keys.map((key) => [key, mergeOne(was[key], other[key], own[key], key)]));
    }
    if (typeof was !== 'string' || typeof other !== 'string' || typeof own !== 'string') return clash(own);
    if (!lists.includes(name)) return (was.includes('\n') ? merge(was, other, own) : null) ?? clash(own);
    const merged = mergeList(entriesIn(was), entriesIn(other), entriesIn(own)) as string[];
    return merged.join(own.includes(',') ? ', ' : '\n');
  }

  const values = mergeOne(base, theirs, mine, '') as Values;
  return { values, clashes };
}

/** Flattens a value to one `path: value` a line, so that two versions can be diffed. */
export function toLines(value: unknown, path = ''): string[] {
  if (Array.isArray(value))
    return value.flatMap((entry) => toLines(entry, isObject(entry) ? `${path}[${String(keyOf(entry))}]` : path));
  if (isObject(value))
    return Object.entries(value).flatMap(([name, inner]) => toLines(inner, path ? `${path}.${name}` : name));
  if (value === null || value === undefined || value === '') return [];
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text.includes('\n') ? [`${path}:`, ...text.split('\n').map((line) => `  ${line}`)] : [`${path}: ${text}`];
}
