import { Inject, Injectable } from '@nestjs/common';
import { ApiError, found, type ListeningPort } from '#protocol';
import { listeningPorts, NOT_LISTENING, RemoteSandbox, RunnerUnavailable, type Command, type Outcome } from '#sandbox';
import { runnerProblem } from '#sessions';
import { FairShare } from '#shares';
import type { SessionRef } from '#store';
import { Service } from '../http/service.ts';
import { GatewayLinks } from '../runners/links.ts';

/** Each connection is a process in the session's sandbox. */
const MAX_SESSION_CONNECTIONS = 64;
const CONCURRENT_LISTINGS = 8;
const WAIT_LIMIT = {
  ms: 5000,
  error: () => new ApiError('unavailable', "Too many sandboxes' ports are being listed. Try again."),
};

/** Reaches the ports of sandboxes, within this gateway's limits. It never starts a sandbox. */
@Injectable()
export class SandboxPorts extends Service {
  @Inject(GatewayLinks) private readonly links!: GatewayLinks;
  private readonly listings = new FairShare(CONCURRENT_LISTINGS, WAIT_LIMIT);
  private readonly bySession = new Map<string, number>();
  private connections: FairShare | undefined;

  list(session: SessionRef, signal: AbortSignal): Promise<ListeningPort[]> {
    const list = async (): Promise<ListeningPort[]> => {
      const sandbox = await this.busySandbox(session);
      if (!sandbox) return [];
      return listeningPorts(sandbox, signal).catch(() => {
        throw new ApiError('unavailable', "The session's runner could not list the ports. Try again.");
      });
    };
    return this.listings.within(session.tenantId, list, signal);
  }

  /** Runs a `connectCommand`. */
  async connect(session: SessionRef, command: Command): Promise<Outcome> {
    const sandbox = await this.busySandbox(session);
    if (!sandbox) return { kind: 'exited', code: NOT_LISTENING };
    const { tenantId, sessionId } = session;
    if ((this.bySession.get(sessionId) ?? 0) >= MAX_SESSION_CONNECTIONS)
      throw new ApiError('unavailable', `A session's previews may have ${MAX_SESSION_CONNECTIONS} connections open.`);
    const release = (this.connections ??= new FairShare(this.settings.PADDOCK_MAX_PREVIEW_CONNECTIONS)).take(tenantId);
    if (!release)
      throw new ApiError('unavailable', "This tenant's previews have their share of PADDOCK_MAX_PREVIEW_CONNECTIONS.");
    this.count(sessionId, 1);
    try {
      return await sandbox.run(command);
    } finally {
      this.count(sessionId, -1);
      release();
    }
  }

  private count(sessionId: string, change: 1 | -1): void {
    const count = (this.bySession.get(sessionId) ?? 0) + change;
    if (count === 0) this.bySession.delete(sessionId);
    else this.bySession.set(sessionId, count);
  }

  /** Null if nothing runs in the session's sandbox, so that nothing can be listening. */
  private async busySandbox({ tenantId, sessionId }: SessionRef): Promise<RemoteSandbox | null> {
    const placed = await this.store.tenant(tenantId, (tx) => tx.placements.of(sessionId));
    const placement = found(placed, 'session', sessionId);
    const { rootId, tenantNumber, runner, image } = placement;
    if (!runner || runner.state === 'lost') return null;
    if (runner.state !== 'online') throw new ApiError('unavailable', runnerProblem(placement)?.message ?? '');
    const sandbox = new RemoteSandbox({
      links: this.links,
      runnerId: runner.id,
      owner: { tenantId, sessionId, tenantNumber, image, workspaceOf: rootId === sessionId ? undefined : rootId },
      // Finding that a session's files are gone is left to its worker, which tells the user.
      hasFiles: false,
    });
    const isBusy = await sandbox.isBusy().catch((error: unknown) => {
      throw error instanceof RunnerUnavailable ? new ApiError('unavailable', error.message) : error;
    });
    return isBusy ? sandbox : null;
  }
}
