import type { Logger } from '#settings';
import { unlessOutage, type Caller, type Store } from '#store';
import { Alarm } from './wakeup.ts';

type Listener = (reason: 'revoked' | 'restarting') => void;

interface Watch {
  listeners: Set<Listener>;
  over: AbortController;
  subscribed: Promise<unknown>;
}

/** Notices when a caller's access ends, with one check for all the connections of a key or a login. */
export class Revocations {
  private readonly watches = new Map<string, Watch>();

  constructor(
    private readonly store: Store,
    private readonly logger: Logger,
  ) {}

  async watch(caller: Caller, listener: Listener, until: AbortSignal): Promise<void> {
    if (until.aborted) return;
    const key = JSON.stringify([caller.tenantId, caller.credential]);
    const { listeners, over, subscribed } = this.watches.get(key) ?? this.begin(key, caller);
    listeners.add(listener);
    until.addEventListener('abort', () => {
      listeners.delete(listener);
      if (listeners.size === 0) over.abort();
    });
    await subscribed;
  }

  private begin(key: string, caller: Caller): Watch {
    const over = new AbortController();
    const { signal } = over;
    const alarm = new Alarm(signal);
    const listeners = new Set<Listener>();
    const subscribed = this.store.bus.subscribe(
      'tenant',
      caller.tenantId,
      (hint) => (!hint || hint.type === 'access') && alarm.ring(),
      signal,
    );
    const end: Listener = (reason) => {
      over.abort();
      for (const listener of listeners) listener(reason);
    };
    this.awaitRevocation(caller, alarm, signal).then(
      () => end('revoked'),
      (err: unknown) => {
        this.logger.error({ err, tenantId: caller.tenantId }, "A caller's access could not be checked");
        end('restarting');
      },
    );
    const watch = { listeners, over, subscribed };
    this.watches.set(key, watch);
    signal.addEventListener('abort', () => this.watches.delete(key));
    return watch;
  }

  private async awaitRevocation(caller: Caller, alarm: Alarm, signal: AbortSignal): Promise<void> {
    for (await alarm.next(); !signal.aborted; await alarm.next()) {
      const current = await unlessOutage(this.store.callers.current(caller));
      if (current === null || current?.suspended) return;
    }
  }
}
