import { setUp } from './setup.js';

setUp();
process.argv.splice(2, 0, 'start');
await import('../dist/apps/cli/main.js');
