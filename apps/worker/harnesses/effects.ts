import { Inject, Injectable } from '@nestjs/common';
import type { CallEffect, HarnessChore, ModelDelta, Outcome, RequestEffect, ToolResult } from '#agent';
import { followedBy, relay, type Connection, type Relayed, type ServedModel } from '#models';
import type { Draft } from '#protocol';
import { Sandboxes } from '#sandbox';
import { LOGGER, type Logger } from '#settings';
import { isOutage } from '#store';
import { LeaseLost, type EffectContext } from '../session/effect-context.ts';
import { letAct } from './action.ts';
import { deliver } from './delivery.ts';
import { HarnessHost } from './host.ts';
import type { Held } from './mailbox.ts';
import { Step } from './step.ts';

export type Requested = Pick<Extract<Outcome, { kind: 'request' }>, 'attempt' | 'told' | 'drafts' | 'guessed'>;

interface Stepping {
  model: ServedModel;
  connection: Connection;
  signal: AbortSignal;
  onDelta(this: void, delta: ModelDelta): void;
}

const FAILED: Draft = {
  type: 'notice',
  code: 'harness_failed',
  message: "The harness could not be started. The operator can find the cause in the worker's log.",
};

/** The loop's effects, for a session in which an agent program stands where the model and the tools would. */
@Injectable()
export class HarnessEffects {
  constructor(
    private readonly host: HarnessHost,
    private readonly sandboxes: Sandboxes,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async chore(effect: HarnessChore, setting: EffectContext, signal: AbortSignal): Promise<Draft[]> {
    const { tenantId, sessionId } = setting;
    try {
      if (effect.kind === 'open') return await this.host.open(effect.brief, setting, signal);
      await this.host.using(setting, async (guest) => guest?.interrupt(effect.end));
      return [];
    } catch (err) {
      if (err instanceof LeaseLost || isOutage(err)) return [];
      // The turn cannot end while its program may be running, so this drops the session until its lease is over.
      if (effect.kind === 'close') throw err;
      this.logger.error({ err, tenantId, sessionId }, 'A harness could not be opened');
      return [FAILED];
    }
  }

  step(effect: RequestEffect, setting: EffectContext, stepping: Stepping): Promise<Requested> {
    const { model, connection, signal, onDelta } = stepping;
    const { format } = model;
    if (!format) throw new Error(`No agent program can use ${model.info.id}`);
    return this.host.using(setting, async (guest) => {
      const conversation = guest?.conversation;
      if (!guest || !conversation || signal.aborted) return { attempt: { kind: 'aborted', usage: null } };
      deliver(guest, conversation, effect.request.messages);
      const send = (held: Held): Promise<Relayed> => {
        const aside = guest.asides.splice(0).join('\n');
        if (aside) held.request = followedBy(format, held.request, aside);
        return relay({ ...model, format }, connection, held.request, held.response, signal);
      };
      const { compacted, ...stepped } = await new Step(guest, effect, { relay: send, onDelta, signal }).run();
      return { ...stepped, told: { thread: conversation.thread, compacted } };
    });
  }

  async act(
    { call }: CallEffect,
    setting: EffectContext,
    signal: AbortSignal,
    onOutput: (text: string) => void,
  ): Promise<ToolResult> {
    const result = await this.host.using(setting, (guest) => letAct(guest, call.id, signal, onOutput));
    return { ...result, ...((await this.sandboxes.get(setting).hasOutputs()) && { outputs: true }) };
  }
}
