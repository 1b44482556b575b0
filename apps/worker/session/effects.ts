import { Inject, Injectable } from '@nestjs/common';
import { partEventId, type Effect, type ModelDelta, type Outcome, type RequestEffect } from '#agent';
import { Egress } from '#egress';
import { connectModel } from '#models';
import { messageOf } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { LongOutage, Store } from '#store';
import { withSendableImages } from '#tools';
import { Calls } from './calls.ts';
import { Deltas } from './deltas.ts';
import { Outputs } from '../files/outputs.ts';
import { HarnessEffects, type Requested } from '../harnesses/effects.ts';
import { Preparation } from './preparation.ts';
import { Pushes } from '../repositories/pushes.ts';
import type { EffectContext } from './effect-context.ts';

/** Makes model requests, runs calls and does chores. Every failure comes back as an outcome, so that it reaches the log. */
@Injectable()
export class Effects {
  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly pushes: Pushes,
    private readonly calls: Calls,
    private readonly harnesses: HarnessEffects,
    private readonly preparation: Preparation,
    private readonly outputs: Outputs,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async perform(effect: Effect, setting: EffectContext, signal: AbortSignal): Promise<Outcome> {
    const deltas = new Deltas(setting.seq, (delta) => this.store.bus.publish('deltas', setting.sessionId, delta));
    try {
      switch (effect.kind) {
        case 'request': {
          const stepped = await this.request(effect, setting, signal, deltas);
          const pushes = await this.pushes.of(stepped.attempt, effect.shell, setting, signal);
          return { ...effect, ...stepped, pushes, streamedChars: deltas.chars };
        }
        case 'call':
          return { ...effect, result: await this.calls.run(effect, setting, signal, deltas) };
        case 'open':
        case 'close':
          return { ...effect, drafts: await this.harnesses.chore(effect, setting, signal) };
        case 'prepare':
          return { ...effect, done: await this.preparation.run(setting, { ...effect, signal }) };
        case 'collect':
          return { ...effect, done: await this.outputs.collect(setting, signal) };
      }
    } finally {
      deltas.end();
    }
  }

  private async request(
    effect: RequestEffect,
    setting: EffectContext,
    signal: AbortSignal,
    deltas: Deltas,
  ): Promise<Requested> {
    const { tenantId, fallbacks, providers, privateHosts, session } = setting;
    const model = fallbacks.find(({ info }) => info.id === effect.model.id) ?? setting.model;
    const onDelta = ({ kind, part, text }: ModelDelta): void => {
      if (!effect.compaction)
        deltas.add(kind === 'text' ? 'agent.message' : 'agent.thinking', partEventId(effect.id, part), text);
    };
    try {
      if (!model.ok) throw new Error(model.message);
      const { provider } = model;
      const connection = {
        ...(providers.find(({ id }) => id === provider?.id)?.secrets() ?? { apiKey: null }),
        fetch: this.egress.fetchFor(provider?.shared ? [] : privateHosts, tenantId),
        firstByteMs: this.settings.PADDOCK_MODEL_FIRST_BYTE_SECONDS * 1000,
        idleMs: this.settings.PADDOCK_MODEL_IDLE_SECONDS * 1000,
      };
      const request = {
        ...effect.request,
        messages: await withSendableImages(effect.request.messages, { tenantId, signal }),
      };
      if (session.harnessId && model.provider)
        return await this.harnesses.step({ ...effect, request }, setting, { model, connection, signal, onDelta });
      return { attempt: await connectModel(model, connection).request(request, { signal, onDelta }) };
    } catch (error) {
      // The loop asks again after either.
      if (error === signal.reason || error instanceof LongOutage) return { attempt: { kind: 'aborted', usage: null } };
      return { attempt: { kind: 'failed', cause: 'misconfigured', message: messageOf(error), usage: null } };
    }
  }
}
