import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { outputCap, type Brief } from '#agent';
import { messageOf, type Draft, type HarnessEnd } from '#protocol';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type SessionRef } from '#store';
import { Network } from '../network/network.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { HarnessCatalog } from './catalog.ts';
import { answerAtDoor } from './door.ts';
import { chooseEvicted } from './eviction.ts';
import { Guest } from './guest.ts';

/** A program in mid-turn is between two steps for far less than this. */
const SETTLED_MS = 5000;
const ROOM_POLL_MS = 100;

interface Room extends SessionRef {
  guest: Guest;
  /** Whether its start has committed. */
  logged: boolean;
  /** Null while a step or a call is using it. */
  restingSince: number | null;
}

/** The agent programs that run on this worker. One that waits holds no queue slot, so their number is capped here. */
@Injectable()
export class HarnessHost implements BeforeApplicationShutdown {
  private readonly rooms = new Map<string, Room>();
  private readonly shares: FairShare;

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly network: Network,
    private readonly catalog: HarnessCatalog,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.shares = new FairShare(settings.PADDOCK_MAX_WORKER_HARNESSES);
    network.serveLocal((request, response, { sessionId }) => {
      answerAtDoor(this.rooms.get(sessionId)?.guest, request, response).catch(() => response.destroy());
    });
  }

  all(): Room[] {
    return [...this.rooms.values()];
  }

  /** Resolves with the notice that fails the turn, if it does not start. */
  async open(brief: Brief, setting: EffectContext, signal: AbortSignal): Promise<Draft[]> {
    const { tenantId, sessionId, model, session } = setting;
    const installed = this.catalog.get(session.agent.paddock.harness);
    if (!installed || !model.ok || !model.format) throw new Error('The loop opened a harness that cannot be used');
    await this.rooms.get(sessionId)?.guest.close({ reason: 'lost', message: 'Its worker had lost the session.' });
    const variables = await this.network.variablesOf(setting);
    const sandbox = this.sandboxes.get(setting);
    const freePlace = await this.placeFor(tenantId, signal);
    if (!freePlace) return [];

    const { contextWindow } = model.info;
    const effort = session.agent.model.effort?.type;
    const cap = outputCap(model.info, effort, this.settings.PADDOCK_MAX_OUTPUT_TOKENS ?? null);
    const guest: Guest = new Guest({
      installed,
      brief,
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
        // If this fails, the sweeper finds a harness in the log that is not here.
        await this.logEnd(room, guest.id, end).catch((err: unknown) =>
          this.logger.warn({ err, tenantId, sessionId }, "A harness's end was not logged"),
        );
        if (this.rooms.get(sessionId) === room) this.rooms.delete(sessionId);
        freePlace();
      },
    });
    const room: Room = { tenantId, sessionId, guest, logged: false, restingSince: null };
    this.rooms.set(sessionId, room);
    const giveUp = (): Promise<void> => guest.close({ reason: 'stopped', message: 'It did not finish starting.' });
    const abort = (): void => void giveUp();
    signal.addEventListener('abort', abort);
    try {
      await guest.open();
    } catch (error) {
      const interrupted = guest.closing !== undefined;
      await giveUp();
      return interrupted
        ? []
        : [
            {
              type: 'notice',
              code: 'harness_failed',
              message: `The harness ${installed.name} did not start. ${messageOf(error)}`,
            },
          ];
    } finally {
      signal.removeEventListener('abort', abort);
    }

    const { name: harness, version } = installed;
    const started: Draft = {
      type: 'harness.started',
      harness_id: guest.id,
      harness,
      version,
      private: { fingerprint: brief.fingerprint },
    };
    // Its end is logged under the same lock, and only if its start was. So one that has begun to close must not be logged.
    const crashed = await setting
      .fenced((_tx, log) => (guest.closing ? true : !log.append(started)))
      .catch(async (error: unknown) => {
        await giveUp();
        throw error;
      });
    Object.assign(room, { logged: true, restingSince: performance.now() });
    return crashed && !signal.aborted
      ? [{ type: 'notice', code: 'harness_failed', message: `The harness ${harness} ended as soon as it had started.` }]
      : [];
  }

  /** The guest is undefined if the log's harness is not here any more, which has then been logged. */
  async using<T>(setting: EffectContext, work: (guest: Guest | undefined) => Promise<T>): Promise<T> {
    const { sessionId, session } = setting;
    const room = this.rooms.get(sessionId);
    if (!room || room.guest.id !== session.harnessId || room.guest.closing) {
      await room?.guest.closing;
      if (session.harnessId) await this.logEnd(setting, session.harnessId, LOST);
      return work(undefined);
    }
    room.restingSince = null;
    try {
      return await work(room.guest);
    } finally {
      room.restingSince = performance.now();
    }
  }

  /** Only while the session's log has this harness as live, so that it ends once however many find it gone. */
  async logEnd({ tenantId, sessionId }: SessionRef, harnessId: string, end: HarnessEnd): Promise<void> {
    await this.store.patiently(tenantId, async (tx) => {
      const log = await tx.sessions.lock(sessionId);
      if (log?.session.harnessId === harnessId) log.append({ type: 'harness.ended', harness_id: harnessId, ...end });
    });
  }

  /** Resolves to the function that frees the place, or to null if `signal` ends the wait. */
  private async placeFor(tenantId: string, signal: AbortSignal): Promise<(() => void) | null> {
    while (!signal.aborted) {
      const freePlace = this.shares.take(tenantId);
      if (freePlace) return freePlace;
      if (this.all().every(({ guest }) => guest.closing === undefined)) this.evictFor(tenantId);
      await sleep(ROOM_POLL_MS);
    }
    return null;
  }

  private evictFor(tenantId: string): void {
    const resting = this.all().flatMap(({ restingSince, guest, ...room }) =>
      restingSince !== null && ((guest.prompted && !guest.busy) || performance.now() - restingSince > SETTLED_MS)
        ? { tenantId: room.tenantId, busy: guest.busy, restingSince, guest }
        : [],
    );
    void chooseEvicted(resting, tenantId, this.shares)?.guest.close({
      reason: 'evicted',
      message: `Its worker may run ${this.shares.size} at once (PADDOCK_MAX_WORKER_HARNESSES), which tenants share.`,
    });
  }

  /** After the last step here has finished. Another worker resumes the conversations. */
  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(
      this.all().map(({ guest }) => guest.close({ reason: 'lost', message: 'Its worker was shut down.' })),
    );
  }
}

export const LOST: HarnessEnd = { reason: 'lost', message: 'Its worker was lost.' };
