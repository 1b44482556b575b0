import { Injectable } from '@nestjs/common';
import { unlessOutage, type Caller } from '#store';
import { Service } from '../http/service.ts';
import { Wakeup } from './wakeup.ts';

type Listener = (reason: 'revoked' | 'restarting') => void;

interface Watch {
  listeners: Set<Listener>;
  stopped: AbortController;
  subscribed: Promise<unknown>;
}

/** Notices when a caller's access ends, with one check for all the connections of a key or a login. */
@Injectable()
export class Revocations extends Service {
  private readonly watches = new Map<string, Watch>();

  async watch(caller: Caller, listener: Listener, until: AbortSignal): Promise<void> {
    if (until.aborted) return;
    const key = JSON.stringify([caller.tenantId, caller.credential]);
    const { listeners, stopped, subscribed } = this.watches.get(key) ?? this.start(key, caller);
    listeners.add(listener);
    until.addEventListener('abort', () => {
      listeners.delete(listener);
      if (listeners.size === 0) stopped.abort();
    });
    await subscribed;
  }

  private start(key: string, caller: Caller): Watch {
    const stopped = new AbortController();
    const { signal } = stopped;
    const wakeup = new Wakeup(signal);
    const listeners = new Set<Listener>();
    const subscribed = wakeup.subscribe(this.store, caller.tenantId, ({ type }) => type === 'access');
    const end: Listener = (reason) => {
      stopped.abort();
      for (const listener of listeners) listener(reason);
    };
    this.awaitRevocation(caller, wakeup, signal).then(
      () => end('revoked'),
      (err: unknown) => {
        this.logger.error({ err, tenantId: caller.tenantId }, "A caller's access could not be checked");
        end('restarting');
      },
    );
    const watch = { listeners, stopped, subscribed };
    this.watches.set(key, watch);
    signal.addEventListener('abort', () => this.watches.delete(key));
    return watch;
  }

  private async awaitRevocation(caller: Caller, wakeup: Wakeup, signal: AbortSignal): Promise<void> {
    for (await wakeup.waitOrPoll(); !signal.aborted; await wakeup.waitOrPoll()) {
      const current = await unlessOutage(this.store.callers.current(caller));
      if (current === null || current?.suspended) return;
    }
  }
}
