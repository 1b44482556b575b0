import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { Store } from '#store';
import { Deltas } from './deltas.ts';
import type { EffectContext } from './effect-context.ts';

/** The live text that this worker is sending. A gateway asks for it again when a client has missed some. */
@Injectable()
export class LiveText implements OnModuleInit, OnApplicationShutdown {
  private readonly bySession = new Map<string, Set<Deltas>>();
  private readonly stopped = new AbortController();

  constructor(private readonly store: Store) {}

  async onModuleInit(): Promise<void> {
    const onMessage = (message: { sessionId: string } | null): void => {
      // After a break in the bus, any request may have been missed.
      for (const sessionId of message ? [message.sessionId] : this.bySession.keys())
        for (const deltas of this.bySession.get(sessionId) ?? []) deltas.replay();
    };
    await this.store.bus.subscribe('replay', 'all', onMessage, this.stopped.signal);
  }

  onApplicationShutdown(): void {
    this.stopped.abort();
  }

  /** The caller must end it. */
  open({ sessionId, state }: Pick<EffectContext, 'sessionId' | 'state'>): Deltas {
    const all = this.bySession.get(sessionId) ?? new Set();
    const deltas: Deltas = new Deltas(
      state.seq,
      (delta) => this.store.bus.publish('deltas', sessionId, delta),
      () => all.delete(deltas) && all.size === 0 && this.bySession.delete(sessionId),
    );
    this.bySession.set(sessionId, all.add(deltas));
    return deltas;
  }
}
