import { tool } from './project.js';
import { CHROMIUM, providePrograms, setUp } from './setup.js';

setUp();
await providePrograms(CHROMIUM);

const jest = tool('jest', process.argv.slice(2), { stdio: 'inherit' });
process.exit(jest.status ?? 1);
