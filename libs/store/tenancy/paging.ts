import { ApiError, type CreatedQuery, type Order, type Page, type PageQuery } from '#protocol';
import type { QueryScope } from './scope.ts';

/** A position in a list. The page holds the rows after `key`, or with `back` those before it. */
interface Cursor {
  key: string;
  back: boolean;
}

export const writeCursor = (key: string | number, back = false): string =>
  `page_${Buffer.from(`${back ? '<' : '>'}${key}`).toString('base64url')}`;

const ID = /^[a-z]+_[0-9a-z]{26}$/;
const NUMBER = /^\d{1,9}$/;

export function readCursor(page: string | undefined, shape = ID): Cursor | undefined {
  if (!page) return undefined;
  const text = Buffer.from(page.replace(/^page_/, ''), 'base64url').toString();
  if (/^[<>]/.test(text) && shape.test(text.slice(1))) return { key: text.slice(1), back: text.startsWith('<') };
  throw new ApiError(
    'invalid_cursor',
    'page: is not a cursor of this list. Use next_page from an earlier reply, or leave it out.',
  );
}

export function readNumberCursor(page: string | undefined): number | undefined {
  const cursor = readCursor(page, NUMBER);
  return cursor && Number(cursor.key);
}

/**
 * Makes the rest of a transaction read each list along its index, and so stop at the end of the page. Otherwise Postgres
 * assumes that row-level security and the filters leave few rows, and fetches and sorts all rows after the cursor. Plans
 * are not cached, because a cached plan cannot seek to a cursor that may be null.
 */
export function readByIndex({ tx }: QueryScope): void {
  tx.send(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config(name, 'off', true)
    FROM unnest('{jit,enable_seqscan,enable_bitmapscan}'::text[]) name`);
}

/** Prisma's arguments for a page ordered by id. They fetch one extra row, which tells `toPage` that more follow. */
export function pageById<Where extends object>(where: Where, query: PageQuery, order: Order = 'desc') {
  const key = readCursor(query.page)?.key;
  const id = order === 'desc' ? { lt: key } : { gt: key };
  return { where: { ...where, id }, orderBy: { id: order }, take: query.limit + 1 };
}

export function toPage<Item>(items: Item[], query: PageQuery, keyOf: (item: Item) => string | number): Page<Item> {
  const data = items.slice(0, query.limit);
  const last = data.at(-1);
  return { data, next_page: last !== undefined && items.length > data.length ? writeCursor(keyOf(last)) : null };
}

export const byId = (item: { id: string }): string => item.id;

/** `toPage` for rows that are ordered by id, each turned into the API's shape by `present`. */
export function presentPage<Row extends { id: string }, Item>(
  rows: Row[],
  query: PageQuery,
  present: (row: Row) => Item,
): Page<Item> {
  const { data, next_page } = toPage(rows, query, byId);
  return { data: data.map((row) => present(row)), next_page };
}

/** A page of a short list that is already in memory, in the order of its ids. */
export function pageOfList<Item extends { id: string }>(items: readonly Item[], query: PageQuery): Page<Item> {
  const after = readCursor(query.page)?.key ?? '';
  const rest = items.filter(({ id }) => id > after).toSorted((a, b) => (a.id < b.id ? -1 : 1));
  return toPage(rest, query, byId);
}

/** Escapes LIKE's wildcards, which Prisma's `contains` and `startsWith` pass through unchanged. */
export const literally = (text: string): string => text.replaceAll(/[\\%_]/g, '\\$&');

export function createdWithin(query: CreatedQuery) {
  const time = (bound: 'gt' | 'gte' | 'lt' | 'lte') => {
    const given = query[`created_at[${bound}]`];
    return given === undefined ? undefined : new Date(given);
  };
  return { gt: time('gt'), gte: time('gte'), lt: time('lt'), lte: time('lte') };
}
