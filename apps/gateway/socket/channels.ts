import { Injectable } from '@nestjs/common';
import type { Approval, ChannelItems, Job } from '#protocol';
import { presentApproval, presentSession, Store } from '#store';
import { PublicUrl } from '../http/public-url.ts';
import { ListFeed, type Channel } from '../streams/list-feed.ts';

const PENDING = 0;

/** The WebSocket's tenant-wide channels. */
@Injectable()
export class Channels {
  private readonly channels: { [Name in keyof ChannelItems]: Channel<ChannelItems[Name]> };

  constructor(
    private readonly store: Store,
    publicUrl: PublicUrl,
  ) {
    this.channels = {
      approvals: {
        limit: 1000,
        current: async (tx, limit) => (await tx.approvals.pending(limit)).map(({ id }) => ({ id, revision: PENDING })),
        load: async (tx, ids) => (await tx.approvals.getMany(ids)).map((row) => presentApproval(row, publicUrl.value)),
        revision: ({ status }) => (status === 'pending' ? PENDING : PENDING + 1),
        hinted: ({ approvalIds }) => approvalIds,
        gone: (_id, last): Approval | undefined =>
          last?.status === 'pending' ? { ...last, status: 'cancelled', reason: 'The session was deleted.' } : undefined,
      },
      jobs: {
        limit: 1000,
        current: (tx, limit) => tx.jobs.running(limit),
        load: (tx, ids) => tx.jobs.getMany(ids),
        revision: ({ last_seq }) => last_seq,
        hinted: ({ jobIds }) => jobIds,
        gone: (_id, last): Job | undefined =>
          last?.status === 'running'
            ? { ...last, status: 'ended', reason: 'stopped', message: 'Its session was deleted.' }
            : undefined,
      },
      sessions: {
        limit: 100,
        current: (tx, limit) => tx.sessions.recent(limit),
        load: async (tx, ids) => (await tx.sessions.getMany(ids)).map(presentSession),
        revision: (session) => (session.type === 'session' ? session.paddock.last_seq : -1),
        hinted: ({ id, listed }) => (listed ? [id] : []),
        gone: (id) => ({ id, type: 'session_deleted' }),
      },
    };
  }

  follow<Name extends keyof ChannelItems>(
    name: Name,
    tenantId: string,
    signal: AbortSignal,
  ): Promise<ListFeed<ChannelItems[Name]>> {
    return ListFeed.open(this.store, tenantId, this.channels[name], signal);
  }
}
