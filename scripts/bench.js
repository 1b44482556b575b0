import { runAndExit } from './toolchain/project.js';
import { CHROMIUM, installPrograms, setUp } from './toolchain/setup.js';

setUp();
await installPrograms(CHROMIUM);

runAndExit('dist/tests/bench/main.js', process.argv.slice(2));
