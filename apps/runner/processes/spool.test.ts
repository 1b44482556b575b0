import fc from 'fast-check';
import { Spool } from './spool.ts';

const KB = 1024;
/** Byte `n` of the stream is `n % 251`, so that a piece from the wrong offset cannot pass. */
const STREAM = Buffer.from(Array.from({ length: 1200 * KB }, (_none, index) => index % 251));

test('a spool gives its head and its tail at their true offsets, and keeps little else', () => {
  const size = fc.nat(100 * KB);
  const reached = { gap: 0, whole: 0 };
  const property = fc.property(
    size,
    size,
    fc.array(size, { maxLength: 12 }),
    size,
    (headBytes, tailBytes, writes, from) => {
      const spool = new Spool({ headBytes, tailBytes });
      for (const count of writes) spool.write(STREAM.subarray(spool.length, spool.length + count));
      const length = writes.reduce((sum, count) => sum + count, 0);
      let [next, kept] = [from, 0];
      while (next < length) {
        const { offset, bytes } = spool.read(next);
        expect(bytes.equals(STREAM.subarray(offset, offset + bytes.length))).toBe(true);
        const isAllowedGap = next >= headBytes && offset > next && offset <= length - tailBytes;
        expect(offset === next || isAllowedGap).toBe(true);
        expect(offset + bytes.length).toBeGreaterThan(next);
        [next, kept] = [offset + bytes.length, kept + bytes.length];
      }
      expect(next).toBe(Math.max(from, length));
      expect(kept).toBeLessThanOrEqual(headBytes + tailBytes + 64 * KB);
      reached[kept < length - from ? 'gap' : 'whole']++;
    },
  );
  fc.assert(property, { seed: 15, numRuns: 200 });
  expect(Math.min(reached.gap, reached.whole)).toBeGreaterThan(20);
});
