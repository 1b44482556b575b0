import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { CHROMIUM, providePrograms, setUp } from './setup.js';

setUp();
await providePrograms(CHROMIUM);

const main = fileURLToPath(new URL('../dist/tests/bench/main.js', import.meta.url));
process.exit(spawnSync(process.execPath, [main, ...process.argv.slice(2)], { stdio: 'inherit' }).status ?? 1);
