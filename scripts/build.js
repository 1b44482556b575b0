// Builds every part, or those named.
import { build, buildDashboard } from './toolchain/compile.js';
import { fail } from './toolchain/project.js';

const PARTS = { server: build, dashboard: buildDashboard };

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) {
  if (!Object.hasOwn(PARTS, name))
    fail(`There is no part named ${name}. Choose from: ${Object.keys(PARTS).join(', ')}`);
  PARTS[name]();
}
