import { oneLine, visible, visibleJson } from './visible.ts';

const TRICKS = 'ls\r\u001b[8m\u009b\u202e\u2066\u200b\u200d\u{e0041}\u2028';

test('whatever a terminal would obey or hide is shown', () => {
  expect(visible(TRICKS)).toBe('ls␍␛[8m<U+009B><U+202E><U+2066><U+200B><U+200D><U+E0041><U+2028>');
  expect(visible('r\u200dm')).toBe('r<U+200D>m');
  expect(oneLine('a\nb')).toBe('a␊b');
});

test('the writing of any language stays as it is', () => {
  const text = 'שלום می\u200cخواهم 👩\u200d💻 é\n\tend';
  expect(visible(text)).toBe(text);
});

test('JSON hides nothing and keeps its value', () => {
  const json = visibleJson({ TRICKS });
  expect(json).toMatch(/^[ -~]*$/);
  expect(JSON.parse(json)).toEqual({ TRICKS });
});
