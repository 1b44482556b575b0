import { findCycles } from './import-cycles.js';
import { localImports } from './import-rules.js';

const cyclesOf = (files) => findCycles(Object.entries(files).flatMap(([path, source]) => localImports(path, source)));

test('files that import each other are refused, even for a type', () => {
  const cycles = cyclesOf({
    'libs/agent/a.ts': "import './b.ts';",
    'libs/agent/b.ts': "export * from './c.ts';",
    'libs/agent/c.ts': "import type { A } from './a.ts';",
  });
  expect(cycles).toEqual([
    'These import each other: libs/agent/a.ts → libs/agent/b.ts → libs/agent/c.ts → libs/agent/a.ts',
  ]);
});

test.each([
  ['its parent', 'libs/store/store.ts', 'libs/store/scope.ts', 'libs/store/* → libs/store/log/ → libs/store/*'],
  ['its sibling', 'libs/store/x/y/a.ts', 'libs/store/x/b.ts', 'libs/store/x/ → libs/store/log/ → libs/store/x/'],
])('a folder and %s that import each other are refused', (_, first, last, cycle) => {
  const cycles = findCycles([
    [first, 'libs/store/log/append.ts'],
    ['libs/store/log/row.ts', last],
  ]);
  expect(cycles).toEqual([
    `These import each other: ${cycle}\n  ${first} imports libs/store/log/append.ts\n  libs/store/log/row.ts imports ${last}`,
  ]);
});

test('two paths to one file are not a cycle, and the imports of tests are ignored', () => {
  const cycles = cyclesOf({
    'libs/agent/index.ts': "import './step/next.ts'; import './state/fold.ts';",
    'libs/agent/step/next.ts': "import '../state/fold.ts';",
    'libs/agent/state/fold.test.ts': "import '../index.ts';",
  });
  expect(cycles).toEqual([]);
});
