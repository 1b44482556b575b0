import { bundleForTests } from './toolchain/compile.js';
import { runAndExit } from './toolchain/project.js';
import { installPrograms, setUp } from './toolchain/setup.js';

setUp();
await installPrograms();

// The run starts a server after each kill, and a bundled server starts faster.
process.env.PADDOCK_TEST_BUNDLES = bundleForTests();

runAndExit('dist/tests/chaos/main.js', process.argv.slice(2));
