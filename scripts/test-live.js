import { runAndExit } from './toolchain/project.js';
import { installPrograms, setUp } from './toolchain/setup.js';

setUp();
await installPrograms();

runAndExit('dist/tests/live/main.js', process.argv.slice(2));
