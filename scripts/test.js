import { tool } from './project.js';
import { CHROMIUM, providePrograms, setUp } from './setup.js';

setUp();
await providePrograms(CHROMIUM);

const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --experimental-vm-modules --disable-warning=ExperimentalWarning`;
const jest = tool('jest', process.argv.slice(2), { stdio: 'inherit', env: { ...process.env, NODE_OPTIONS } });
process.exit(jest.status ?? 1);
