// Runs every check, or those named, and goes on after a failure so that one run shows all there is to mend.
import { spawnSync } from 'node:child_process';
import { fail, root, tool } from './project.js';
import { providePrograms, setUp } from './setup.js';

const shown = { stdio: 'inherit' };
const script = (...args) => spawnSync(process.execPath, args, { ...shown, cwd: root });

const CHECKS = {
  format: () => tool('oxfmt', ['--check'], shown),
  lint: () => tool('oxlint', ['--type-aware', '--deny-warnings', '--report-unused-disable-directives'], shown),
  types: () => tool('tsc', ['--noEmit'], shown),
  browser: () => tool('tsc', ['--project', 'tsconfig.browser.json'], shown),
  dashboard: () => tool('tsc', ['--project', 'apps/dashboard'], shown),
  imports: () => script('scripts/check-imports.js'),
  drift: () => script('scripts/migration.js', '--check'),
  api: () => script('scripts/api-snapshot.js'),
  unused: () => tool('knip', ['--no-progress'], shown),
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS);
const unknown = names.find((name) => !Object.hasOwn(CHECKS, name));
if (unknown) fail(`There is no check named ${unknown}. Choose from: ${Object.keys(CHECKS).join(', ')}`);

setUp();
if (names.includes('drift')) await providePrograms();

const failed = names.filter((name) => {
  console.log(`── ${name}`);
  return CHECKS[name]().status !== 0;
});
if (failed.length > 0) fail(`\nFailed: ${failed.join(', ')}`);
console.log('\nAll checks passed.');
