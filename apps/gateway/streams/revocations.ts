import { Injectable } from '@nestjs/common';
import { unlessOutage, type Caller } from '#store';
import { Service } from '../http/service.ts';
import { Wakeup } from './wakeup.ts';

type RevocationListener = (reason: 'revoked' | 'restarting') => void;

interface CredentialWatch {
  listeners: Set<RevocationListener>;
  stopped: AbortController;
  subscribed: Promise<unknown>;
}

/** Detects the end of a caller's access. All connections of one key or login share one check. */
@Injectable()
export class RevocationWatcher extends Service {
  private readonly watches = new Map<string, CredentialWatch>();

  async watch(caller: Caller, listener: RevocationListener, until: AbortSignal): Promise<void> {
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

  private start(key: string, caller: Caller): CredentialWatch {
    const stopped = new AbortController();
    const { signal } = stopped;
    const wakeup = new Wakeup(signal);
    const listeners = new Set<RevocationListener>();
    const subscribed = wakeup.subscribe(this.store, caller.tenantId, ({ type }) => type === 'access');
    const end: RevocationListener = (reason) => {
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
