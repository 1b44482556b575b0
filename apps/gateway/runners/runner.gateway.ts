import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { OnModuleDestroy, OnModuleInit } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { RUNNER_PATH } from '#sandbox';
import type { RunnerConnection } from '#store';
import { Service } from '../http/service.ts';
import { internalUrls } from './addresses.ts';
import { ConnectedRunner } from './connected-runner.ts';

/** A runner is given up after this many leases without a report. */
const LOST_AFTER_LEASES = 3;
const CHECK_MS = 1000;

/** Takes runners' connections. */
@WebSocketGateway({ path: RUNNER_PATH })
export class RunnerGateway extends Service implements OnGatewayConnection, OnModuleInit, OnModuleDestroy {
  private readonly connected = new Map<string, { runner: ConnectedRunner; ended: Promise<unknown> }>();
  private readonly stopping = new AbortController();

  byConnection(id: string): ConnectedRunner | undefined {
    return this.connected.get(id)?.runner;
  }

  handleConnection(socket: WebSocket, request: IncomingMessage & { runner?: RunnerConnection }): void {
    const { runner: connection } = request;
    if (!connection || this.stopping.signal.aborted) return socket.terminate();
    const runner = new ConnectedRunner(
      socket,
      connection,
      internalUrls(this.settings, request.socket.localPort ?? 0),
      this,
    );
    this.connected.set(connection.id, {
      runner,
      ended: runner.run().finally(() => this.connected.delete(connection.id)),
    });
  }

  onModuleInit(): void {
    void this.giveUpSilentRunners();
    void this.disconnectRevokedRunners();
  }

  /** A report checks the token too, but a runner could keep its connection by sending none. */
  private async disconnectRevokedRunners(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const runners = [...this.connected.values()].map(({ runner }) => runner);
      const tokenIds = runners.flatMap(({ connection }) => connection.tokenId ?? []);
      const revoked = tokenIds.length > 0 ? await this.store.runners.revokedAmong(tokenIds).catch(() => []) : [];
      for (const runner of runners)
        if (revoked.some((id) => id === runner.connection.tokenId)) runner.close("The runner's token was revoked.");
      await sleep(CHECK_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  /** A runner's silence counts only while it could have reported, which is while this gateway was up and had Postgres. */
  private async giveUpSilentRunners(): Promise<void> {
    const { signal } = this.stopping;
    const silentMs = this.settings.PADDOCK_LEASE_SECONDS * 1000 * LOST_AFTER_LEASES;
    let [healthySince, checkedAt] = [performance.now(), performance.now()];
    while (!signal.aborted) {
      try {
        // This first query waits out a database that hangs, and the time that it took shows a gateway that was frozen.
        const anySilent = await this.store.runners.anySilent(silentMs);
        if (performance.now() - checkedAt > silentMs / LOST_AFTER_LEASES) healthySince = performance.now();
        if (anySilent && performance.now() - healthySince > silentMs)
          for (const runnerId of await this.store.runners.markLost(silentMs))
            this.logger.warn({ runnerId }, 'A runner is lost');
      } catch {
        healthySince = performance.now();
      }
      checkedAt = performance.now();
      await sleep(CHECK_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort();
    const all = [...this.connected.values()];
    for (const { runner } of all) runner.close('The gateway is restarting.');
    await Promise.all(all.map(({ ended }) => ended));
  }
}
