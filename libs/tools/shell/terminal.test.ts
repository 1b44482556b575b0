import { jest } from '@jest/globals';
import xterm from '@xterm/headless';
import fc from 'fast-check';
import { Terminal } from './terminal.ts';

function shown(...pieces) {
  let scrolled = '';
  const terminal = new Terminal((text) => (scrolled += text));
  for (const piece of pieces) terminal.write(piece);
  return scrolled + terminal.screen;
}

const tidy = (text) => text.replaceAll(/ +$/gm, '').trimEnd();

async function shownByXterm(text) {
  const real = new xterm.Terminal({ rows: 100, cols: 200, convertEol: true, allowProposedApi: true, logLevel: 'off' });
  await new Promise((resolve) => real.write(text, resolve));
  const { active } = real.buffer;
  const lines = Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true));
  real.dispose();
  return lines.join('\n');
}

test.each([
  ['\x1b[32mPASS\x1b[0m \x1b[38:2::1:2:3mok\x1b(B\x1b[m\n', 'PASS ok\n'],
  ['10%\r50%\r100%\ndone\r\n', '100%\ndone\n'],
  ['working\r       \rok\n', 'ok\n'],
  ['N\bNA\bA _\bx', 'NA x'],
  ['a: wait\nb: wait\n\x1b[2A\x1b[2Ka: done\n\x1b[2Kb: done\n', 'a: done\nb: done\n'],
  ['\x1b]0;title\x07\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\', 'link'],
  ['old\n\x1b[H\x1b[2J\x1b[3Jnew\n', 'new\n'],
  ['before\n\x1b[?1049h\x1b[Hframe\x1b[?1049lafter', 'before\nframe\nafter'],
  ['\x1b]never ends\nnext', '\nnext'],
  ['😀\rx', 'x'],
])('%j shows as %j, wherever it is split', (text, expected) => {
  const characters = Array.from(text);
  expect(shown(...characters)).toBe(expected);
  for (let at = 0; at <= characters.length; at++)
    expect(shown(characters.slice(0, at).join(''), characters.slice(at).join(''))).toBe(expected);
});

test('agrees with xterm.js on random programs, cut into random pieces', async () => {
  const sequences = '[A [2A [B [3C [2D [E [F [4G [H [2;3H [3d [K [1K [2K [J [1J [2J [2P [2X [1;31m [?25l ]0;t\x07 (B c';
  const word = fc.constantFrom('a', 'word', 'é x', '\n', '\r', '\r\n', '\b', '\x07');
  const escape = fc.constantFrom(...sequences.split(' ').map((rest) => `\x1b${rest}`));
  const program = fc.array(fc.oneof(word, word, escape), { maxLength: 40, size: 'max' });
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(0, 150), program, fc.integer({ min: 1, max: 9 }), async (lines, parts, size) => {
      // A reset also empties xterm's scrollback.
      const start = parts.includes('\x1bc') ? '' : 'line\n'.repeat(lines);
      const pieces = parts.join('').match(new RegExp(`.{1,${size}}`, 'gs')) ?? [];
      expect(tidy(shown(start, ...pieces))).toBe(tidy(await shownByXterm(start + parts.join(''))));
    }),
    { seed: 17, numRuns: 300 },
  );
});

test('plain text passes unchanged, however long its lines and however many', () => {
  const piece = fc.constantFrom('a\t', ' \n', '\0', '😀'.repeat(3000), 'x'.repeat(4095), 'line \n'.repeat(150));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => void expect(shown(...pieces)).toBe(pieces.join(''))),
    { seed: 2 },
  );
});

test('a sequence on one stream is not broken by text on another', () => {
  const terminal = new Terminal();
  terminal.write('\x1b[3', 'stdout');
  terminal.write('warning ', 'stderr');
  terminal.write('2mok', 'stdout');
  expect(terminal.screen).toBe('warning ok');
});

test('huge counts and an endless title take no room', () => {
  expect(shown('\x1b[999999999B\x1b[999999999Cx\x1b[999999999X').length).toBe(300);
  expect(shown('\x1b]0;', ...Array(100).fill('t'.repeat(10_000)), '\x07ok')).toBe('ok');
});

test('a flood of sequences is stripped and not obeyed, and loses no line', () => {
  const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
  const text = shown('\x1b[0m'.repeat(100_000), 'ab\bc\n10%\r\x1b[1m100%\r\nend\x1b[', '0m\n');
  clock.mockRestore();
  expect(text).toBe('abc\n100%\nend\n');
  expect(shown('\x1b[0m'.repeat(1000), 'ab\bc')).toBe('ac');
});
