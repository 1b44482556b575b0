import { tool } from './project.js';
import { providePrograms, setUp } from './setup.js';

setUp();
await providePrograms({ program: 'chromium-headless-shell', aptPackage: 'chromium-headless-shell' });

const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --experimental-vm-modules --disable-warning=ExperimentalWarning`;
const jest = tool('jest', process.argv.slice(2), { stdio: 'inherit', env: { ...process.env, NODE_OPTIONS } });
process.exit(jest.status ?? 1);
