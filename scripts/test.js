import { runTool } from './toolchain/project.js';
import { CHROMIUM, installPrograms, setUp } from './toolchain/setup.js';

setUp();
await installPrograms(CHROMIUM);

const jest = runTool('jest', process.argv.slice(2), { stdio: 'inherit' });
process.exit(jest.status ?? 1);
