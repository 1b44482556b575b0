import { Injectable } from '@nestjs/common';
import { answered, deviceHooks, type CallAnswer } from '#agent';
import { DEVICE_QUESTION_SECONDS } from '#protocol';
import { Store, type StrandedCall } from '#store';
import type { DeviceControl } from '#tools';
import { startRemote, type EffectContext } from '../session/effect-context.ts';
import type { Feature, TrackedWork } from '../session/feature.ts';

/** Time for the call to reach the device, and for its answer to come back. */
const TRAVEL_MS = 30_000;

const CAUSES: Record<StrandedCall['cause'], string> = {
  revoked: 'was revoked',
  disconnected: 'went offline',
  silent: 'or its gateway fell silent',
  overdue: 'ran out of time',
};

@Injectable()
export class DevicesFeature implements Feature {
  constructor(private readonly store: Store) {}

  hooks: Feature['hooks'] = (tx) => deviceHooks(async (requesters) => (await tx.devices.serving(requesters)).length);

  call: Feature['call'] = ({ call }, context, next) => next({ devices: deviceControl(call.id, context) });

  trackedWork: TrackedWork = {
    name: 'calls on devices',
    list: () => this.store.devices.strandedCalls(),
    async recover(tx, log) {
      for (const call of await tx.deviceCalls.closeStranded(log)) log.append(answered(call.id, answerTo(call)));
    },
  };
}

function deviceControl(callId: string, context: EffectContext): DeviceControl {
  const { requesters } = context.state.turn;
  return {
    list: () => context.fenced((tx) => tx.devices.serving(requesters)),
    handOff: (target, order) =>
      startRemote(context, async (tx, log) => {
        const device = await tx.devices.usable(target.name, requesters);
        if (typeof device === 'string') return device;
        // A name is free again after a revocation, and a task must not move to the machine that takes it.
        if (target.id !== undefined && target.id !== device.id) return `The device ${target.name} has been revoked.`;
        const { id: session_id, agent } = log.session;
        const caller = { session_id, agent: { id: agent.id, name: agent.name }, requested_by: requesters };
        const withinMs = DEVICE_QUESTION_SECONDS * 1000 + order.timeout_ms + TRAVEL_MS;
        tx.deviceCalls.handOff(log, device, { id: callId, caller, ...order }, withinMs);
        return undefined;
      }),
  };
}

function answerTo({ device, sent, cause }: StrandedCall): CallAnswer {
  const text = sent
    ? `Interrupted, outcome unknown: the device ${device} ${CAUSES[cause]} while it had this call. The call may have had some or all of its effect, and was not sent again.`
    : `The call did not start: the device ${device} ${CAUSES[cause]} before it was sent.`;
  return { outcome: sent ? 'unknown' : 'not_started', parts: [{ type: 'text', text }], isError: true };
}
