import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { bundleForTests } from './compile.js';
import { providePrograms, setUp } from './setup.js';

setUp();
await providePrograms();

// The run starts a server after each kill, and a bundled one loads sooner.
process.env.PADDOCK_TEST_BUNDLES = bundleForTests();

const main = fileURLToPath(new URL('../dist/tests/chaos/main.js', import.meta.url));
process.exit(spawnSync(process.execPath, [main, ...process.argv.slice(2)], { stdio: 'inherit' }).status ?? 1);
