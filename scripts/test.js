import { fail, tool } from './project.js';
import { setUp } from './setup.js';

setUp();
const { ensurePrograms, LAUNCHER_PROGRAMS, POSTGRES, REDIS } = await import('../dist/apps/cli/server/programs.js');
await ensurePrograms([...LAUNCHER_PROGRAMS, POSTGRES, REDIS]).catch((error) => fail(error.message));

const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --experimental-vm-modules --disable-warning=ExperimentalWarning`;
const jest = tool('jest', process.argv.slice(2), { stdio: 'inherit', env: { ...process.env, NODE_OPTIONS } });
process.exit(jest.status ?? 1);
