// Builds the OpenTelemetry Collector's OTLP receiver, and runs the tests of traces against it.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { buildGo } from './toolchain/go.js';
import { root, runAndExit } from './toolchain/project.js';

const program = join(homedir(), '.cache/paddock-tests/otlp-receiver');
buildGo('tests/traces/receiver', program);

const args = ['tests/traces', ...process.argv.slice(2), '--testPathIgnorePatterns=/node_modules/'];
runAndExit('scripts/test.js', args, { cwd: root, env: { ...process.env, PADDOCK_TEST_COLLECTOR: program } });
