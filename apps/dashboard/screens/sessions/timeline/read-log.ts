import type { Order, Page, SessionEvent } from '#protocol';

/**
 * Reads a log in pages, which cost a browser far less than a socket's frame for each event. A page's cursor comes only
 * with the page before, so a long log is read from both ends at once.
 * @param onLastPage Gets the end of a log that has more than one page, before the rest is read.
 */
export async function readLog(
  readPage: (order: Order, page?: string) => Promise<Page<SessionEvent>>,
  onLastPage: (events: SessionEvent[]) => void,
): Promise<SessionEvent[]> {
  const { data: newest, next_page: before } = await readPage('desc');
  if (before === null) return newest.toReversed();
  onLastPage(newest.toReversed());

  const oldest: SessionEvent[] = [];
  const reached = (events: SessionEvent[]): number => events.at(-1)?.paddock.seq ?? 0;
  async function readOn(order: Order, events: SessionEvent[], from?: string): Promise<void> {
    for (let page: string | null | undefined = from; page !== null && reached(oldest) + 1 < reached(newest);) {
      const { data, next_page } = await readPage(order, page);
      events.push(...data);
      page = next_page;
    }
  }
  await Promise.all([readOn('asc', oldest), readOn('desc', newest, before)]);
  return [...oldest, ...newest.filter(({ paddock }) => paddock.seq > reached(oldest)).toReversed()];
}
