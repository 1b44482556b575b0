export { describeHarness, harnessMounts, launcherOf, withNode } from './catalog.ts';
export {
  threadLost,
  TOKEN_VARIABLE,
  type ProgramAction,
  type Conversation,
  type ConversationOptions,
  type ProgramEvent,
} from './base/protocol.ts';
export { probeHarnesses } from './probe.ts';
export { AgentProgram, type ProgramLaunch, type ProgramOptions } from './base/program.ts';
export { HOSTED_TOOLS } from './base/tools.ts';
