// Runs every check, or those named, and continues after a failure so that one run shows every problem.
import { spawnSync } from 'node:child_process';
import { fail, root, runTool } from './toolchain/project.js';
import { installPrograms, setUp } from './toolchain/setup.js';

const showOutput = { stdio: 'inherit' };
const script = (...args) => spawnSync(process.execPath, args, { ...showOutput, cwd: root });

const CHECKS = {
  format: () => runTool('oxfmt', ['--check'], showOutput),
  lint: () => runTool('oxlint', ['--type-aware', '--deny-warnings', '--report-unused-disable-directives'], showOutput),
  types: () => runTool('tsc', ['--noEmit'], showOutput),
  browser: () => runTool('tsc', ['--project', 'tsconfig.browser.json'], showOutput),
  dashboard: () => runTool('tsc', ['--project', 'apps/dashboard'], showOutput),
  imports: () => script('scripts/check-imports.js'),
  drift: () => script('scripts/migration.js', '--check'),
  api: () => script('scripts/api-snapshot.js'),
  unused: () => runTool('knip', ['--no-progress'], showOutput),
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS);
const unknown = names.find((name) => !Object.hasOwn(CHECKS, name));
if (unknown) fail(`There is no check named ${unknown}. Choose from: ${Object.keys(CHECKS).join(', ')}`);

setUp();
if (names.includes('drift')) await installPrograms();

const failed = names.filter((name) => {
  console.log(`── ${name}`);
  return CHECKS[name]().status !== 0;
});
if (failed.length > 0) fail(`\nFailed: ${failed.join(', ')}`);
console.log('\nAll checks passed.');
