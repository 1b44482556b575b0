import type { CallEffect } from '#agent';
import { DEVICE_QUESTION_SECONDS } from '#protocol';
import type { DeviceControl } from '#tools';
import { handOff, type EffectContext } from '../session/effect-context.ts';

/** For the call's way there and its answer's way back. */
const TRAVEL_MS = 30_000;

export function deviceControl({ call, requesters }: CallEffect, setting: EffectContext): DeviceControl {
  return {
    list: () => setting.fenced((tx) => tx.devices.serving(requesters)),
    handOff: (target, order) =>
      handOff(setting, async (tx, log) => {
        const device = await tx.devices.usable(target.name, requesters);
        if (typeof device === 'string') return device;
        // A name is free again after a revocation, and a task must not move to the machine that takes it.
        if (target.id !== undefined && target.id !== device.id) return `The device ${target.name} has been revoked.`;
        const { id: session_id, agent } = log.session;
        const caller = { session_id, agent: { id: agent.id, name: agent.name }, requested_by: requesters };
        const withinMs = DEVICE_QUESTION_SECONDS * 1000 + order.timeout_ms + TRAVEL_MS;
        tx.deviceCalls.handOff(log, device, { id: call.id, caller, ...order }, withinMs);
        return undefined;
      }),
  };
}
