import { installSeaweed } from './toolchain/conda.js';
import { installHarnesses } from './toolchain/harnesses.js';
import { runAndExit } from './toolchain/project.js';
import { installPrograms, setUp } from './toolchain/setup.js';

setUp();
await installPrograms();
if (process.argv.some((word) => /^(--storage=)?s3$/.test(word))) installSeaweed();
process.env.PADDOCK_TEST_HARNESSES = installHarnesses();

// The run starts a server after each kill.
process.env.PADDOCK_TEST_QUICK_START = '1';

runAndExit('dist/tests/chaos/main.js', process.argv.slice(2));
