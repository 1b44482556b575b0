import fc from 'fast-check';
import { readLog } from './read-log.ts';

const PAGE = 3;

test('a log that grows meanwhile is read in order, with no gap or repeat, whichever end answers first', async () => {
  const property = fc.asyncProperty(fc.scheduler(), fc.nat(40), fc.array(fc.nat(8)), async (scheduler, size, added) => {
    let [length, requests] = [size, 0];
    const answer = (order, page) => {
      length += added[requests++] ?? 0;
      const all = Array.from({ length }, (_, index) => index + 1);
      const left =
        order === 'asc' ? all.slice(Number(page ?? 0)) : all.slice(0, Number(page ?? Infinity) - 1).toReversed();
      const data = left.slice(0, PAGE).map((seq) => ({ paddock: { seq } }));
      return { data, next_page: left.length > PAGE ? String(left[PAGE - 1]) : null };
    };
    const readPage = scheduler.scheduleFunction(async (...query) => answer(...query));
    const events = await scheduler.waitFor(readLog(readPage, () => {}));
    expect(events.length).toBeGreaterThanOrEqual(size);
    expect(events.map(({ paddock }) => paddock.seq)).toEqual(events.map((_, index) => index + 1));
    expect(requests).toBeLessThanOrEqual(length <= PAGE ? 1 : Math.ceil(length / PAGE) + 2);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
