import { checkNode } from './toolchain/node-version.js';

async function start() {
  checkNode();
  const { setUp } = await import('./toolchain/setup.js');
  const { buildDashboard } = await import('./toolchain/compile.js');
  setUp();
  buildDashboard();
  process.argv.splice(2, 0, 'start');
  await import('../dist/apps/cli/main.js');
}

void start();
