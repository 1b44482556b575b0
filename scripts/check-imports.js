import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findViolations } from './import-rules.js';
import { fail, filesUnder, root } from './project.js';

const violations = [...filesUnder('apps'), ...filesUnder('libs')]
  .filter((path) => /\.tsx?$/.test(path))
  .flatMap((path) => findViolations(path, readFileSync(join(root, path), 'utf8')));
if (violations.length > 0) fail(violations.join('\n'));
