import { stderr } from './terminal/screen.ts';

export const PAGE_SIZE = 200;

/** The first `limit` items, with a word on stderr if there are more. */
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
