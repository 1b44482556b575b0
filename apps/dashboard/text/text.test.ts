import fc from 'fast-check';
import { revealHidden, escapeHidden } from './hidden-characters.ts';
import { splitAtMarks } from './marks.ts';

const shown = (text, kind) =>
  revealHidden(text, kind)
    .map((piece) => (piece.hidden ? `[${piece.text}]` : piece.text))
    .join('');

test('marks never add, drop or reorder a character, however they overlap', () => {
  const spans = fc.array(fc.tuple(fc.nat(30), fc.nat(30)));
  const property = fc.property(fc.string({ maxLength: 25 }), spans, (text, marks) => {
    const runs = splitAtMarks(text, marks);
    expect(runs.map((run) => run.text).join('')).toBe(text);
    expect(runs.flatMap((run) => Array(run.text.length).fill(run.marked))).toEqual(
      Array.from(text, (_, at) => marks.some(([start, end]) => start <= at && at < end)),
    );
  });
  fc.assert(property, { seed: 1 });
});

test('code shows whatever is invisible or passes for a space, and prose keeps its emoji', () => {
  expect(shown('a\u00a0b\u200d\r\n\tc\u{e0041}', 'code')).toBe('a[U+00A0]b[U+200D][U+000D]\n\tc[U+E0041]');
  expect(shown('👩\u200d🌾\r\n\u202eb\u001b\r', 'prose')).toBe('👩\u200d🌾\r\n[U+202E]b[U+001B][U+000D]');
  expect(escapeHidden('a\u2066b')).toBe('a<U+2066>b');
});

test('a flood of hidden characters makes a bounded number of pieces, and none gets through', () => {
  const pieces = revealHidden('x\u202e'.repeat(5000), 'code');
  const text = pieces.map((piece) => piece.text).join('');
  expect(pieces.length).toBeLessThan(1100);
  expect(text.replaceAll(/[<>]/g, '')).toBe('xU+202E'.repeat(5000));
});
