import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { readWorkspace, Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type Consumer, type WorkspaceRead, type WorkspaceReadResult } from '#store';

const CONCURRENCY = 8;
/** By then the gateway has stopped waiting for the answer. */
const WAIT_LIMIT = { ms: 5000, error: () => new Error('No place came free') };

/** Reads workspaces for gateways, inside a sandbox. It has a queue of its own, so that it never waits behind turns. */
@Injectable()
export class WorkspaceReads implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly shares = new FairShare(CONCURRENCY, WAIT_LIMIT);
  private readonly underWay = new Set<Promise<unknown>>();
  private consumer: Consumer | undefined;

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    this.consumer = await this.store.queues.consume(
      'errands',
      this.settings.PADDOCK_WORKER_POOL,
      CONCURRENCY,
      async (read) => this.begin(read),
    );
  }

  /** The message leaves the queue at once, so that one tenant's reads never delay another's. */
  private begin(read: WorkspaceRead): void {
    const { tenantId, asker, errandId } = read;
    const answering = this.shares
      .within(tenantId, () => this.read(read))
      .catch((): WorkspaceReadResult => ({ kind: 'failed', reason: 'Too many workspaces are being read. Try again.' }))
      .then((answer) => this.store.bus.publish('answers', asker, { errandId, answer }))
      .finally(() => this.underWay.delete(answering));
    this.underWay.add(answering);
  }

  private async read({
    tenantId,
    sessionId,
    tenantNumber,
    path,
    offset,
    length,
  }: WorkspaceRead): Promise<WorkspaceReadResult> {
    try {
      const found = await readWorkspace(this.sandboxes.get({ tenantId, sessionId, tenantNumber }), {
        path,
        offset,
        length,
      });
      if (found.kind !== 'file') return found;
      return { kind: 'file', size: found.size, modified_at: found.modified_at, base64: found.bytes.toString('base64') };
    } catch (err) {
      this.logger.error({ err, tenantId, sessionId }, 'A workspace could not be read');
      return { kind: 'failed', reason: "The sandbox failed. The operator can find the cause in the worker's log." };
    }
  }

  async onModuleDestroy(): Promise<void> {
    await this.consumer?.close();
    await Promise.all(this.underWay);
  }
}
