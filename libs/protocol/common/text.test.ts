import fc from 'fast-check';
import { nestsDeeperThan } from './json.ts';
import { elide, head, shorten, storable, tail } from './text.ts';

const text = fc
  .array(fc.constantFrom('a', 'é', '😀', '\n'), { maxLength: 150, size: 'max' })
  .map((characters) => characters.join(''));

test.each([head, tail, shorten, elide])(
  '%p keeps within any limit, never splits a character, and leaves what fits',
  (cut) => {
    fc.assert(
      fc.property(text, fc.integer({ min: 1, max: 200 }), (whole, limit) => {
        const part = cut(whole, limit);
        expect(part.length).toBeLessThanOrEqual(limit);
        expect(part.isWellFormed()).toBe(true);
        expect(part === whole).toBe(whole.length <= limit);
      }),
      { seed: 1, numRuns: 300 },
    );
  },
);

test('an emoji that straddles the limit is left out whole', () => {
  expect(head('aaaa😀', 5)).toBe('aaaa');
  expect(tail('😀aaaa', 5)).toBe('aaaa');
});

test('elided text says how much is missing and where it is', () => {
  const [, start, missing, end] = /^(a+)\n\[… (\d+) characters left out; see the log …]\n(a+)$/.exec(
    elide('a'.repeat(1000), 100, 'see the log'),
  );
  expect(start.length + Number(missing) + end.length).toBe(1000);
});

test('values and keys become storable, and text that only looks like an escape stays', () => {
  expect(storable({ 'a\0': ['\ud800', '\\u0000', 1, null] })).toEqual({ 'a␀': ['\ufffd', '\\u0000', 1, null] });
});

test('depth counts objects and arrays', () => {
  expect([2, 3].map((limit) => nestsDeeperThan({ a: [{ b: 1 }] }, limit))).toEqual([true, false]);
});
