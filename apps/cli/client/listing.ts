import type { IdPrefix } from '#protocol';
import { UsageError } from '../common/usage-error.ts';
import { stderr } from '../terminal/output.ts';

export const PAGE_SIZE = 200;

/** The first `limit` items, with a note on stderr if there are more. */
export async function take<Item>(items: AsyncIterable<Item>, limit = Infinity): Promise<Item[]> {
  const taken: Item[] = [];
  for await (const item of items) {
    if (taken.length === limit) {
      stderr.note(`These are the newest ${limit}. Raise --limit to see more.`);
      break;
    }
    taken.push(item);
  }
  return taken;
}

export const isId = (prefix: IdPrefix, text: string): boolean => new RegExp(`^${prefix}_[\\da-z]{26}$`).test(text);

const NAMES_SHOWN = 20;

interface ResourceKind<Item> {
  noun: string;
  prefix: IdPrefix;
  list(): AsyncIterable<Item>;
  nameOf(this: void, item: Item): string;
}

/** The id of a resource that the user gave by id or by name. Case matters only if it tells two names apart. */
export async function resolveId<Item extends { id: string }>(given: string, kind: ResourceKind<Item>): Promise<string> {
  const { noun, prefix, nameOf } = kind;
  if (isId(prefix, given)) return given;
  const all = await take(kind.list());
  const loose = (name: string): string => name.trim().normalize().toLowerCase();
  const alike = all.filter((item) => loose(nameOf(item)) === loose(given));
  const exact = alike.filter((item) => nameOf(item) === given);
  const named = exact.length > 0 ? exact : alike;
  const [only, other] = named;
  if (other)
    throw new UsageError(`Several ${noun}s have that name. Give one id: ${named.map(({ id }) => id).join(', ')}.`);
  if (only) return only.id;
  const names = all.slice(0, NAMES_SHOWN).map((item) => JSON.stringify(nameOf(item)));
  const known =
    names.length > 0
      ? `There are: ${names.join(', ')}${all.length > NAMES_SHOWN ? ' and more' : ''}.`
      : 'There are none.';
  throw new UsageError(`There is no ${noun} named ${JSON.stringify(given)}. ${known}`);
}

export function unknownName(noun: string, given: string, known: { name: string }[]): UsageError {
  const names = known.map(({ name }) => name).join(', ');
  return new UsageError(
    `There is no ${noun} named "${given}". ${names ? `There are: ${names}.` : 'None has been added.'}`,
  );
}
