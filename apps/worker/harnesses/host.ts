import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { outputCap, type Brief } from '#agent';
import { messageOf, type Draft, type HarnessEnd } from '#protocol';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type SessionRef } from '#store';
import { Network } from '../network/network.ts';
import type { Setting } from '../setting.ts';
import { HarnessCatalog } from './catalog.ts';
import { answerAtDoor } from './door.ts';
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

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly network: Network,
    private readonly catalog: HarnessCatalog,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    network.serveLocal((request, response, { sessionId }) => {
      answerAtDoor(this.rooms.get(sessionId)?.guest, request, response).catch(() => response.destroy());
    });
  }

  all(): Room[] {
    return [...this.rooms.values()];
  }

  /** Resolves with the notice that fails the turn, if it does not start. */
  async open(brief: Brief, setting: Setting, signal: AbortSignal): Promise<Draft[]> {
    const { tenantId, sessionId, model, session } = setting;
    const installed = this.catalog.get(session.agent.paddock.harness);
    if (!installed || !model.ok || !model.format) throw new Error('The loop opened a harness that cannot be used');
    await this.rooms.get(sessionId)?.guest.close({ reason: 'lost', message: 'Its worker had lost the session.' });
    const variables = await this.network.variablesOf(setting);
    while (!this.hasRoom() && !signal.aborted) await sleep(ROOM_POLL_MS);
    if (signal.aborted) return [];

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
      sandbox: this.sandboxes.get(setting),
      variables,
      settings: this.settings,
      onEnd: async (end) => {
        // If this fails, the sweeper finds a harness in the log that is not here.
        await this.logEnd(room, guest.id, end).catch((err: unknown) =>
          this.logger.warn({ err, tenantId, sessionId }, "A harness's end was not logged"),
        );
        if (this.rooms.get(sessionId) === room) this.rooms.delete(sessionId);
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
  async using<T>(setting: Setting, work: (guest: Guest | undefined) => Promise<T>): Promise<T> {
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
    await this.store.tenant(tenantId, async (tx) => {
      const log = await tx.sessions.lock(sessionId);
      if (log?.session.harnessId === harnessId) log.append({ type: 'harness.ended', harness_id: harnessId, ...end });
    });
  }

  /** If there is none, it begins to make some: an idle program goes before one that waits, and the oldest first. */
  private hasRoom(): boolean {
    const most = this.settings.PADDOCK_MAX_WORKER_HARNESSES;
    if (this.rooms.size < most) return true;
    if (this.all().some(({ guest }) => guest.closing !== undefined)) return false;
    const [oldest] = this.all()
      .filter(
        ({ guest, restingSince }) =>
          restingSince !== null && ((guest.prompted && !guest.busy) || performance.now() - restingSince > SETTLED_MS),
      )
      .toSorted((a, b) => Number(a.guest.busy) - Number(b.guest.busy) || (a.restingSince ?? 0) - (b.restingSince ?? 0));
    void oldest?.guest.close({
      reason: 'evicted',
      message: `Its worker may run ${most} at once (PADDOCK_MAX_WORKER_HARNESSES).`,
    });
    return false;
  }

  /** After the last step here has finished. Another worker resumes the conversations. */
  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(
      this.all().map(({ guest }) => guest.close({ reason: 'lost', message: 'Its worker was shut down.' })),
    );
  }
}

export const LOST: HarnessEnd = { reason: 'lost', message: 'Its worker was lost.' };
