import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { outputCap, type HarnessConfig } from '#agent';
import { messageOf, type EventDraft, type HarnessEnd } from '#protocol';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type SessionLog, type SessionRef } from '#store';
import { PeriodicTasks } from '../common/periodic-tasks.ts';
import { Network } from '../network/network.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { installedFor } from './catalog.ts';
import { serveModelProxy } from './model-proxy.ts';
import { chooseEvicted } from './eviction.ts';
import { HarnessProcess } from './process.ts';

/** A process in mid-turn may be evicted after this long. The gap between two of its steps is far shorter. */
const SETTLED_MS = 5000;
const SLOT_POLL_MS = 100;

interface HostedProcess extends SessionRef {
  harness: HarnessProcess;
  /** Whether its start has committed. */
  logged: boolean;
  /** Null while a step or a call is using it. */
  idleSince: number | null;
}

/** The agent programs that this worker talks to. One that waits holds no queue slot, so their number is capped here. */
@Injectable()
export class HarnessHost implements BeforeApplicationShutdown {
  private readonly bySession = new Map<string, HostedProcess>();
  private readonly shares: FairShare;

  constructor(
    private readonly store: Store,
    private readonly network: Network,
    tasks: PeriodicTasks,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.shares = new FairShare(settings.PADDOCK_MAX_WORKER_HARNESSES);
    tasks.every(1000, 'Closing idle harnesses', async () => this.closeIdle());
    network.serveLocal((request, response, { sessionId }) => {
      serveModelProxy(this.bySession.get(sessionId)?.harness, request, response).catch(() => response.destroy());
    });
  }

  all(): HostedProcess[] {
    return [...this.bySession.values()];
  }

  /** If the process does not start, this resolves to the notice that fails the turn. */
  async open(config: HarnessConfig, context: EffectContext): Promise<EventDraft[]> {
    const { tenantId, sessionId, model, session, sandbox, signal } = context;
    const installed = installedFor(session, context.machine);
    if (!installed || !model.ok || !model.format) throw new Error('The loop opened a harness that cannot be used');
    await this.bySession.get(sessionId)?.harness.close({ reason: 'lost', message: 'Its worker had lost the session.' });
    const variables = await this.network.variablesOf(context);
    const freeSlot = await this.slotFor(tenantId, signal);
    if (!freeSlot) return [];

    const { contextWindow } = model.info;
    const effort = session.agent.model.effort?.type;
    const cap = outputCap(model.info, effort, this.settings.PADDOCK_MAX_OUTPUT_TOKENS ?? null);
    const harness: HarnessProcess = new HarnessProcess({
      installed,
      config,
      model: {
        id: model.route.modelId,
        type: model.format,
        contextWindow,
        maxOutputTokens: Math.min(cap, Math.floor(contextWindow / 2)),
        effort,
      },
      sandbox,
      variables,
      settings: this.settings,
      onEnd: async (end) => {
        // If this fails, the reconciler finds that the log has a harness which no longer runs.
        await this.recordEnd(hosted, harness.id, end).catch((err: unknown) =>
          this.logger.warn({ err, tenantId, sessionId }, "A harness's end was not logged"),
        );
        if (this.bySession.get(sessionId) === hosted) this.bySession.delete(sessionId);
        freeSlot();
      },
    });
    const hosted: HostedProcess = { tenantId, sessionId, harness, logged: false, idleSince: null };
    this.bySession.set(sessionId, hosted);
    const giveUp = (): Promise<void> => harness.close({ reason: 'stopped', message: 'It did not finish starting.' });
    const abort = (): void => void giveUp();
    signal.addEventListener('abort', abort);
    try {
      await harness.open();
    } catch (error) {
      const interrupted = harness.closing !== undefined;
      await giveUp();
      return interrupted ? [] : failedToStart(`The harness ${installed.name} did not start. ${messageOf(error)}`);
    } finally {
      signal.removeEventListener('abort', abort);
    }

    const { name, version } = installed;
    const started: EventDraft = {
      type: 'harness.started',
      harness_id: harness.id,
      harness: name,
      version,
      private: { fingerprint: config.fingerprint },
    };
    // The end is logged under the same lock, and only after a start. So a process that is already closing logs no start.
    const crashed = await context
      .fenced((_tx, log) => (harness.closing ? true : !log.append(started)))
      .catch(async (error: unknown) => {
        await giveUp();
        throw error;
      });
    Object.assign(hosted, { logged: true, idleSince: performance.now() });
    return crashed && !signal.aborted ? failedToStart(`The harness ${name} ended as soon as it had started.`) : [];
  }

  /** If the process that the log names no longer runs here, this logs its end and gives `work` undefined. */
  async using<T>(context: EffectContext, work: (harness: HarnessProcess | undefined) => Promise<T>): Promise<T> {
    const { sessionId, session } = context;
    const hosted = this.bySession.get(sessionId);
    if (!hosted || hosted.harness.id !== session.harnessId || hosted.harness.closing) {
      await hosted?.harness.closing;
      if (session.harnessId) await this.recordEnd(context, session.harnessId, LOST);
      return work(undefined);
    }
    hosted.idleSince = null;
    // A one-shot program is started for each prompt, and the runner refuses a start under an earlier lease.
    hosted.harness.options.sandbox = context.sandbox;
    try {
      return await work(hosted.harness);
    } finally {
      hosted.idleSince = performance.now();
    }
  }

  private recordEnd({ tenantId, sessionId }: SessionRef, harnessId: string, end: HarnessEnd): Promise<void> {
    return this.store.tenantWithRetry(tenantId, async (tx) =>
      logEnd(await tx.sessions.lock(sessionId), harnessId, end),
    );
  }

  private closeIdle(): void {
    for (const { harness, idleSince } of this.all()) {
      const [reason, setting] = harness.busy
        ? (['waited', 'PADDOCK_HARNESS_WAIT_SECONDS'] as const)
        : (['idle', 'PADDOCK_HARNESS_IDLE_SECONDS'] as const);
      const seconds = this.settings[setting];
      if (idleSince !== null && performance.now() - idleSince > seconds * 1000)
        void harness.close({ reason, message: `It had nothing to do for ${seconds} s (${setting}).` });
    }
  }

  /** Resolves to the function that frees the slot, or to null if `signal` ends the wait. */
  private async slotFor(tenantId: string, signal: AbortSignal): Promise<(() => void) | null> {
    while (!signal.aborted) {
      const freeSlot = this.shares.take(tenantId);
      if (freeSlot) return freeSlot;
      if (this.all().every(({ harness }) => harness.closing === undefined)) this.evictFor(tenantId);
      await sleep(SLOT_POLL_MS);
    }
    return null;
  }

  private evictFor(tenantId: string): void {
    const idle = this.all().flatMap(({ idleSince, harness, ...hosted }) =>
      idleSince !== null && ((harness.prompted && !harness.busy) || performance.now() - idleSince > SETTLED_MS)
        ? { tenantId: hosted.tenantId, busy: harness.busy, idleSince, harness }
        : [],
    );
    void chooseEvicted(idle, tenantId, this.shares)?.harness.close({
      reason: 'evicted',
      message: `Its worker may run ${this.shares.size} at once (PADDOCK_MAX_WORKER_HARNESSES), which tenants share.`,
    });
  }

  /** This runs after the worker's last step. Another worker resumes the conversations. */
  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(
      this.all().map(({ harness }) => harness.close({ reason: 'lost', message: 'Its worker was shut down.' })),
    );
  }
}

export const LOST: HarnessEnd = { reason: 'lost', message: 'Its worker was lost.' };

export const failedToStart = (message: string): EventDraft[] => [{ type: 'notice', code: 'harness_failed', message }];

/** Logs the end only if the log has this process as running, so that it ends once however many workers find it gone. */
export function logEnd(log: SessionLog | null, harnessId: string, end: HarnessEnd): void {
  if (log?.session.harnessId === harnessId) log.append({ type: 'harness.ended', harness_id: harnessId, ...end });
}
