import type { FrameId, Job, ServerFrame } from '#protocol';
import { unlessOutage, type Store } from '#store';
import type { ListFeed } from '../streams/list-feed.ts';

/** The frames of the jobs channel: a change when a job starts or ends, and a monitor's events, once each and in order. */
export async function* jobFrames(
  store: Store,
  tenantId: string,
  id: FrameId,
  feed: ListFeed<Job>,
): AsyncGenerator<ServerFrame[]> {
  const cursors = new Map(feed.snapshot.items.map((job) => [job.id, job.last_seq]));
  yield [{ event: 'snapshot', data: { id, ...feed.snapshot } }];
  for await (const job of feed.changes()) {
    const change: ServerFrame = { event: 'change', data: { id, item: job } };
    if (!cursors.has(job.id) && job.status === 'running') yield [change];
    let cursor = cursors.get(job.id) ?? job.first_seq;
    while (job.kind === 'monitor' && cursor < job.last_seq) {
      const from = cursor;
      const events = await unlessOutage(store.tenant(tenantId, (tx) => tx.jobs.eventsAfter(job, from)));
      const last = events?.at(-1);
      if (!events || !last) break;
      yield events.map((event) => ({ event: 'event', data: { id, session_id: job.session_id, event } }));
      cursor = last.paddock.seq;
    }
    if (job.status === 'running') {
      cursors.set(job.id, cursor);
    } else {
      cursors.delete(job.id);
      yield [change];
    }
  }
}
