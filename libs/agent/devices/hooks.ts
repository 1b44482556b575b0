import type { Actor } from '#protocol';
import type { Hooks } from '../contracts/step-context.ts';
import { load, type Lazy } from '../contracts/step.ts';

/** @param count Resolves to how many devices would serve a turn that these people have asked for. */
export function deviceHooks(count: (requesters: Actor[]) => Promise<number>): Hooks {
  const devices: Lazy<number> = { read: ({ queued, previousTurn }) => count((queued[0] ?? previousTurn).requesters) };
  return {
    beforeTurn(_state, { session }, trigger) {
      const uncounted = devices.value === undefined && session.agent.paddock.tools.includes('devices');
      return trigger && uncounted ? load(devices) : undefined;
    },

    usable() {
      const any = Boolean(devices.value);
      return { list_devices: any, device_call: any, 'delegate.device': any };
    },
  };
}
