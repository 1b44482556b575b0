export { HARNESS_PATH, harnessMounts } from './catalog.ts';
export { threadLost, TOKEN_VARIABLE, type Action, type Conversation, type Opening, type Report } from './harness.ts';
export { describeHarness, probeHarnesses, type Installed } from './probe.ts';
export { Program, type Launch, type Placing } from './program.ts';
export { HOSTED_TOOLS } from './tools.ts';
