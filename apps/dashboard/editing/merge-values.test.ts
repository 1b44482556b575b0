import { changesOf, mergeValues } from './merge-values.ts';

test('an object that the gateway replaces is sent whole, and one that it patches only in part', () => {
  const before = { name: 'a', config: { type: 't', x: 1, y: 1 }, join: { x: 1, y: 1 } };
  const after = { name: 'a', config: { type: 't', x: 2, y: 1 }, join: { x: 2, y: 1 } };
  expect(changesOf(before, after, ['config'])).toEqual({ config: { type: 't', x: 2 }, join: { x: 2, y: 1 } });
});

test.each([
  ['each side removes and adds', ['a', 'b', 'c'], ['a', 'c', 'd'], ['b', 'c', 'e'], ['c', 'e', 'd'], false],
  ['each changes another fact', [{ id: 1 }], [{ id: 1, x: 1 }], [{ id: 1, y: 1 }], [{ id: 1, x: 1, y: 1 }], false],
  ['they remove what I changed', [{ id: 1 }], [], [{ id: 1, y: 1 }], [{ id: 1, y: 1 }], true],
  ['my entries share a key', [], [{ id: 2 }], [{ id: 1 }, { id: 1, y: 1 }], [{ id: 1 }, { id: 1, y: 1 }], true],
])('lists merge when %s', (_case, base, theirs, mine, values, clashes) => {
  expect(mergeValues(base, theirs, mine)).toEqual({ values, clashes });
});
