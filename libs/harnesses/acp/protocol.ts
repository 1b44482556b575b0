import type { Opening, Protocol } from '../harness.ts';
import type { Launch } from '../program.ts';

export const acp = (launchOf: (opening: Opening) => Launch): Protocol => ({
  name: 'acp',
  steers: false,
  explainsRefusals: false,
  async open(opening) {
    // Loaded here, so that a worker without such agents does not pay for the SDK.
    const { AcpSession } = await import('./session.ts');
    return new AcpSession(opening, launchOf(opening)).open();
  },
});
