// Installs the official Python client and builds a program with the Go client. The versions are pinned in tests/sdks.
import { join } from 'node:path';
import { buildGo } from './toolchain/go.js';
import { root, runAndExit } from './toolchain/project.js';
import { installPython } from './toolchain/python.js';

const folder = installPython('tests/sdks/python/requirements.txt');
buildGo('tests/sdks/go', join(folder, 'bin/go-turn'));

const args = [
  ...process.argv.slice(2),
  '--testMatch=**/tests/sdks/*.test.ts',
  '--testPathIgnorePatterns=/node_modules/',
];
runAndExit('scripts/test.js', args, { cwd: root, env: { ...process.env, PADDOCK_TEST_SDKS: join(folder, 'bin') } });
