import { Inject, Injectable } from '@nestjs/common';
import { partEventId, type Attempt, type Effect, type Outcome, type RequestEffect } from '#agent';
import { Egress } from '#egress';
import { connectModel } from '#models';
import { messageOf } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import { Calls } from './calls.ts';
import { Deltas } from './deltas.ts';
import { Outputs } from './files/outputs.ts';
import { Preparation } from './preparation.ts';
import { Pushes } from './repositories/pushes.ts';
import type { Setting } from './setting.ts';

/** Makes model requests, runs calls and does chores. Every failure comes back as an outcome, so that it reaches the log. */
@Injectable()
export class Effects {
  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly pushes: Pushes,
    private readonly calls: Calls,
    private readonly preparation: Preparation,
    private readonly outputs: Outputs,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async perform(effect: Effect, setting: Setting, signal: AbortSignal): Promise<Outcome> {
    const deltas = new Deltas(setting.seq, (delta) => this.store.bus.publish('deltas', setting.sessionId, delta));
    try {
      switch (effect.kind) {
        case 'request': {
          const attempt = await this.request(effect, setting, signal, deltas);
          const pushes = await this.pushes.of(attempt, effect.shell, setting, signal);
          return { ...effect, attempt, pushes, streamedChars: deltas.chars };
        }
        case 'call':
          return { ...effect, result: await this.calls.run(effect, setting, signal, deltas) };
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
    { model, providers, privateHosts }: Setting,
    signal: AbortSignal,
    deltas: Deltas,
  ): Promise<Attempt> {
    try {
      if (!model.ok) throw new Error(model.message);
      const connection = {
        apiKey: providers.find(({ id }) => id === model.provider?.id)?.apiKey() ?? null,
        fetch: this.egress.fetchFor(model.provider?.shared ? [] : privateHosts),
        firstByteMs: this.settings.PADDOCK_MODEL_FIRST_BYTE_SECONDS * 1000,
        idleMs: this.settings.PADDOCK_MODEL_IDLE_SECONDS * 1000,
      };
      return await connectModel(model, connection).request(effect.request, {
        signal,
        onDelta({ kind, part, text }) {
          if (!effect.compaction)
            deltas.add(kind === 'text' ? 'agent.message' : 'agent.thinking', partEventId(effect.id, part), text);
        },
      });
    } catch (error) {
      return { kind: 'failed', cause: 'misconfigured', message: messageOf(error), usage: null };
    }
  }
}
