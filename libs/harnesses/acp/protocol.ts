import type { ProgramLaunch } from '../base/program.ts';
import type { ConversationOptions, HarnessProtocol } from '../base/protocol.ts';

export const acp = (launchOf: (options: ConversationOptions) => ProgramLaunch): HarnessProtocol => ({
  name: 'acp',
  steers: false,
  explainsRefusals: false,
  async open(options) {
    // Loaded here, so that a worker without such agents does not pay for the SDK.
    const { AcpSession } = await import('./session.ts');
    return new AcpSession(options, launchOf(options)).open();
  },
});
