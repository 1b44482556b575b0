import { diffOf } from './diff.ts';

const edit = (before, after) => diffOf('edit', { old_string: before.join('\n'), new_string: after.join('\n') });

test('an edit marks only the lines that change', () => {
  expect(edit(['a', 'b', 'c', 'd'], ['a', 'B', 'c', 'D', ''])).toBe(' a\n-b\n+B\n c\n-d\n+D\n+');
});

test('a huge edit is shown whole, as a removal and an addition', () => {
  const lines = (prefix) => Array.from({ length: 5000 }, (_line, index) => `${prefix}${index}`);
  expect(edit(lines('old'), lines('new'))).toBe([...lines('-old'), ...lines('+new')].join('\n'));
});
