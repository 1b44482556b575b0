import { setMaxListeners } from 'node:events';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Gauge } from 'prom-client';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type Caller } from '#store';
import { Revocations } from './revocations.ts';

export type Parting = 'gone' | 'revoked' | 'restarting' | 'stuck';

/** A client that stays connected. `signal.reason` is a Parting. */
export interface Watcher {
  signal: AbortSignal;
  /** Resolves when `write` reports that the bytes have left. A client that takes too long over them is parted with. */
  deliver: (bytes: number, write: (done: () => void) => void) => Promise<void>;
}

const BYTES_PER_PATIENCE = 1024 * 1024;

const connections = new Gauge({ name: 'paddock_open_connections', help: 'Open sockets and event streams.' });

/** Ends long-lived connections when their caller's access ends, when they stop reading, and when the gateway stops. */
@Injectable()
export class Watchers implements OnModuleDestroy {
  private readonly open = new Set<AbortController>();
  private readonly revocations: Revocations;
  private closing = false;

  constructor(
    store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.revocations = new Revocations(store, logger);
  }

  async admit(caller: Caller, connection: AbortSignal): Promise<Watcher> {
    const controller = new AbortController();
    const { signal } = controller;
    const part = (reason: Parting): void => controller.abort(reason);
    setMaxListeners(0, signal);
    this.open.add(controller);
    connections.inc();
    signal.addEventListener('abort', () => {
      this.open.delete(controller);
      connections.dec();
    });
    connection.addEventListener('abort', () => part('gone'));
    if (connection.aborted) part('gone');
    if (this.closing) part('restarting');

    await this.revocations.watch(caller, part, signal);

    const deliver: Watcher['deliver'] = (bytes, write) =>
      new Promise((resolve) => {
        if (signal.aborted) return resolve();
        const patienceMs = this.settings.PADDOCK_STUCK_CLIENT_SECONDS * 1000 * Math.max(1, bytes / BYTES_PER_PATIENCE);
        const timer = setTimeout(() => {
          this.logger.info({ tenantId: caller.tenantId }, 'A client stopped reading, and was disconnected');
          part('stuck');
        }, patienceMs);
        const done = (): void => {
          clearTimeout(timer);
          signal.removeEventListener('abort', done);
          resolve();
        };
        signal.addEventListener('abort', done);
        write(done);
      });
    return { signal, deliver };
  }

  onModuleDestroy(): void {
    this.closing = true;
    for (const controller of this.open) controller.abort('restarting' satisfies Parting);
  }
}
