import { checkNode } from './node-version.js';

async function start() {
  checkNode();
  const { setUp } = await import('./setup.js');
  const { buildDashboard } = await import('./compile.js');
  setUp();
  buildDashboard();
  process.argv.splice(2, 0, 'start');
  await import('../dist/apps/cli/main.js');
}

void start();
