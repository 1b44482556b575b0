import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findCycles } from './checks/import-cycles.js';
import { findViolations, localImports } from './checks/import-rules.js';
import { fail, filesUnder, root } from './toolchain/project.js';

const files = ['apps', 'libs', 'tests']
  .flatMap(filesUnder)
  .filter((path) => /\.tsx?$/.test(path) && !path.includes('/generated/'))
  .map((path) => [path, readFileSync(join(root, path), 'utf8')]);
const problems = [
  ...files.flatMap(([path, source]) => findViolations(path, source)),
  ...findCycles(files.flatMap(([path, source]) => localImports(path, source))),
];
if (problems.length > 0) fail(problems.join('\n'));
