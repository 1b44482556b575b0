export { HARNESS_PATH, harnessMounts } from './catalog.ts';
export {
  threadLost,
  TOKEN_VARIABLE,
  type ProgramAction,
  type Conversation,
  type ConversationOptions,
  type ProgramEvent,
} from './base/protocol.ts';
export { describeHarness, probeHarnesses, type ProbedHarness } from './probe.ts';
export { AgentProgram, type ProgramLaunch, type ProgramOptions } from './base/program.ts';
export { HOSTED_TOOLS } from './base/tools.ts';
