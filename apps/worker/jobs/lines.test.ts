import fc from 'fast-check';
import { KeptOutput } from './kept-output.ts';
import { TerminalLines, MAX_LINE_CHARS } from './lines.ts';
import { Throttle } from './throttle.ts';

function split(...pieces) {
  const lines = [];
  const splitter = new TerminalLines((line) => lines.push(line));
  for (const piece of pieces) splitter.add(piece);
  splitter.endLine();
  return lines;
}

describe('lines', () => {
  test('a progress bar is its final state, without its colours', () => {
    expect(split(...Array.from({ length: 10_000 }, (_, index) => `\r\x1b[32m${index + 1}\x1b[0m done`))).toEqual([
      '10000 done',
    ]);
  });

  test('CRLF is one break even across pieces, and blank lines and other control characters go', () => {
    expect(split('one\r', '\ntwo\r', '\r\n\n \n', 'a\0\x07\tb')).toEqual(['one', 'two', 'a\tb']);
  });

  test('where the text is cut into pieces makes no difference', () => {
    const pieces = fc.array(fc.constantFrom('a', 'bc', '\r', '\n', '\r\n', '😀', '\x1b[1m'), { maxLength: 30 });
    fc.assert(
      fc.property(pieces, (parts) => void expect(split(...parts)).toEqual(split(parts.join('')))),
      { seed: 3 },
    );
  });

  test('a line without end is bounded at a whole character, and can still be erased', () => {
    expect(split(`${'a'.repeat(MAX_LINE_CHARS - 2)}😀${'b'.repeat(100_000)}`)).toEqual([
      `${'a'.repeat(MAX_LINE_CHARS - 2)}…`,
    ]);
    expect(split('a'.repeat(3000), 'b\r\x1b[K', 'short')).toEqual(['short']);
  });

  test('a line is what a terminal shows as it ends, even if an escape is split', () => {
    expect(split('\x1b]0;ti', 'tle\x07FAIX\bL\x1b[', '0m\n\x1b[A\x1b[2Kok\n')).toEqual(['FAIL', 'ok']);
  });
});

describe('the throttle', () => {
  test('lines within 200 ms of the first travel together', () => {
    const throttle = new Throttle(0);
    expect(throttle.dueInMs(0)).toBeNull();
    throttle.add('a', 1000);
    throttle.add('b', 1150);
    expect(throttle.dueInMs(1150)).toBe(50);
    expect(throttle.take(1200)).toEqual({ lines: ['a', 'b'], dropped: 0 });
  });

  test('a burst keeps its first and latest lines, and counts the rest', () => {
    const throttle = new Throttle(0);
    for (let line = 1; line <= 5000; line++) throttle.add(String(line), 0);
    const { lines, dropped } = throttle.take(200);
    expect([lines[0], lines.at(-1), lines.length + dropped, throttle.flooded]).toEqual(['1', '5000', 5000, false]);
  });

  function steady(linesPerSecond, seconds) {
    const throttle = new Throttle(0);
    const events = [];
    for (let now = 0; now < seconds * 1000 && !throttle.flooded; now += 1000 / linesPerSecond) {
      if (throttle.dueInMs(now) === 0) events.push(throttle.take(now));
      throttle.add(String(now), now);
    }
    return {
      flooded: throttle.flooded,
      events: events.length,
      dropped: events.reduce((total, { dropped }) => total + dropped, 0),
    };
  }

  test('a steady talker slows to an event a second and loses nothing; a flood is dropped from, then stopped', () => {
    expect(steady(10, 600)).toEqual({ flooded: false, events: expect.closeTo(630, -1), dropped: 0 });
    const flood = steady(500, 600);
    expect(flood.flooded).toBe(true);
    expect(flood.dropped).toBeGreaterThan(1000);
    expect(flood.events).toBeLessThan(50);
  });
});

test('kept output is what a terminal shows at the time', () => {
  const kept = new KeptOutput(100);
  for (let done = 0; done <= 1000; done++) kept.add(`\r\x1b[32m${done}\x1b[0m`);
  expect(kept.read()).toEqual({ output: '1000', truncated: false });
  kept.add('\r\x1b[');
  kept.add('Kdone\n');
  expect(kept.read().output).toBe('done\n');
});

test('kept output is whole up to its cap, and past it the start and the latest', () => {
  const kept = new KeptOutput(20);
  kept.add('abcd😀');
  kept.add('efgh');
  expect(kept.read()).toEqual({ output: 'abcd😀efgh', truncated: false });
  for (let piece = 0; piece < 100; piece++) kept.add('0123456789');
  expect(kept.read()).toEqual({ output: 'abcd\n[… 991 characters were not kept …]\n567890123456789', truncated: true });
});
