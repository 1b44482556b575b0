import { merge } from './merge-text.ts';

test.each([
  ['changes to different lines are both kept', 'A b c', 'a b C', 'A b C'],
  ['additions at one place are both kept', 'a b c x', 'a b c y', 'a b c x y'],
  ['the same change counts once', 'a B c', 'a B c y', 'a B c y'],
  ['a removal is kept', 'b c', 'a b C', 'b C'],
  ['different changes to one line are not merged', 'a X c', 'a Y c', null],
  ['a change to a removed line is not merged', 'a c', 'a Y c', null],
  ['an addition among removed lines is not merged', 'c', 'a y b c', null],
])('%s', (_promise, theirs, mine, merged) => {
  const text = (words) => words && `${words.replaceAll(' ', '\n')}\n`;
  expect(merge(text('a b c'), text(theirs), text(mine))).toBe(text(merged));
});
