import type { Hooks } from '../contracts/step-context.ts';
import type { SessionSetup } from '../state/state.ts';

export interface ImageSetup extends SessionSetup {
  /** Why the last preparation could not get the session's image. While the list is not empty, each turn is prepared. */
  imageProblems?: string[];
}

/** A turn does not go on without its image. The next one tries again. */
export const imageHooks: Hooks = {
  reasonToEnd({ turn, setup }) {
    const [message] = (setup as ImageSetup).imageProblems ?? [];
    return turn.prepared && message !== undefined ? { outcome: 'failed', message } : undefined;
  },
};
