import fc from 'fast-check';
import { replace } from './replace.ts';

test.each([
  ['a\r\nb\nc\r\n', 'a\nb\nc', 'a\nb\nC', 'a\r\nb\nC\r\n'],
  ['a\nb\r\nc', 'c', 'c\nd', 'a\nb\r\nc\r\nd'],
  ['a\r\nb', 'a\r\n', 'a\n', 'a\nb'],
  ['a', 'a', "$& $1 $'", "$& $1 $'"],
  ['😀', '😀', '😁', '😁'],
])('in %j, %j becomes %j', (text, before, after, expected) => {
  expect(replace(text, before, after, false, 100).text).toBe(expected);
});

test('overlapping occurrences are ambiguous', () => {
  expect(replace('aaa', 'aa', 'b', false, 100).kind).toBe('ambiguous');
});

test('growth is bounded', () => {
  expect(replace('a'.repeat(50), 'a', 'bcd', true, 100).kind).toBe('too_long');
});

test('an edit gives the same text whichever line ending the file has', () => {
  const piece = (minLength) => fc.string({ unit: fc.constantFrom('a', 'b', '\n'), minLength, maxLength: 6 });
  const ending = fc.constantFrom('\n', '\r\n', '\r');
  fc.assert(
    fc.property(piece(0), piece(1), piece(0), piece(0), ending, (start, before, end, after, lineEnd) => {
      const text = `${start}${before}\n${end}`;
      const edited = replace(text.replaceAll('\n', lineEnd), before, after, true, 1000);
      expect(edited.text).toBe(text.replaceAll(before, after).replaceAll('\n', lineEnd));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
