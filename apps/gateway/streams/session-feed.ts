import { found, isResult, place, ApiError, type Delta, type SessionEvent } from '#protocol';
import { unlessOutage, type SessionRef, type Store } from '#store';
import { Alarm } from './wakeup.ts';
import { joinRollCall } from './log-poller.ts';

const MAX_WAITING_DELTA_CHARS = 256 * 1024;
const MAX_CARRIED_EVENTS = 50;

export type FeedItem = { event: SessionEvent } | { delta: Delta };

/**
 * One reader's place in a session's log. It pulls a bounded page whenever its consumer asks for more, so a slow client
 * costs little memory and holds up nobody. Events that came with a hint save the query, but only if they are the very
 * next ones. Live text is woven in between the events that begin and end its step.
 */
export class SessionFeed {
  private readonly alarm: Alarm;
  private cursor = 0;
  private stale = true;
  private carried: SessionEvent[] = [];
  private deltas: Delta[] = [];
  private deltaChars = 0;
  /** The seq of the last event that ended a request or a call. Deltas of earlier steps come too late. */
  private closed = 0;

  private constructor(
    private readonly store: Store,
    private readonly session: SessionRef,
    private readonly signal: AbortSignal,
  ) {
    this.alarm = new Alarm(signal);
  }

  /** Throws a refusal, or resolves once nothing after `after` can be missed. */
  static async open(
    store: Store,
    session: SessionRef,
    options: { after: number | 'now'; cursorName?: string; deltas: boolean; signal: AbortSignal },
  ): Promise<SessionFeed> {
    const { tenantId, sessionId } = session;
    const { after, cursorName = 'after', signal } = options;
    const { lastSeq } = found(await store.tenant(tenantId, (tx) => tx.sessions.get(sessionId)), 'session', sessionId);
    if (after !== 'now' && after > lastSeq) {
      throw new ApiError(
        'invalid_cursor',
        `${cursorName}: is ${after}, but the session's log ends at ${lastSeq}. Use the seq of an event that you received, or 0.`,
      );
    }
    const feed = new SessionFeed(store, session, signal);
    feed.cursor = after === 'now' ? lastSeq : after;
    // The first read comes after these, so an event that commits in between is read rather than missed.
    await Promise.all([
      store.bus.subscribe(
        'tenant',
        tenantId,
        (hint) => (!hint || (hint.type === 'session' && hint.id === sessionId)) && feed.hinted(hint?.events),
        signal,
      ),
      options.deltas && store.bus.subscribe('deltas', sessionId, (delta) => delta && feed.heard(delta), signal),
    ]);
    joinRollCall(store, { ...session, onLastSeq: (seq) => seq !== feed.cursor && feed.hinted() }, signal);
    return feed;
  }

  /** The seq that the next event follows. */
  get position(): number {
    return this.cursor;
  }

  private hinted(events?: SessionEvent[]): void {
    if (events && this.carried.length < MAX_CARRIED_EVENTS) this.carried.push(...events);
    else this.stale = true;
    this.alarm.ring();
  }

  private heard(delta: Delta): void {
    if (this.deltaChars > MAX_WAITING_DELTA_CHARS) return;
    this.deltaChars += delta.text.length;
    this.deltas.push(delta);
    this.stale ||= delta.after > (this.carried.at(-1)?.paddock.seq ?? this.cursor);
    this.alarm.ring();
  }

  /** Ends when the signal aborts, or after the session's deletion. */
  async *batches(): AsyncGenerator<FeedItem[]> {
    const { tenantId, sessionId } = this.session;
    while (!this.signal.aborted) {
      const carried = this.carried.splice(0).filter(({ paddock }) => paddock.seq > this.cursor);
      const reading = this.stale || carried.some(({ paddock }, index) => paddock.seq !== this.cursor + 1 + index);
      this.stale = false;
      const page = reading
        ? await unlessOutage(this.store.tenant(tenantId, (tx) => tx.events.after(sessionId, this.cursor)))
        : undefined;
      if (page === null) {
        yield [
          { event: place({ type: 'session.deleted' }, { seq: this.cursor + 1, turnId: null, now: new Date() }).event },
        ];
        return;
      }
      const items = this.weave(reading ? (page?.events ?? []) : carried);
      if (items.length > 0) yield items;
      if (page && this.cursor < page.lastSeq) this.stale = true;
      else await this.alarm.rings();
    }
  }

  private weave(events: SessionEvent[]): FeedItem[] {
    const items: FeedItem[] = [];
    const takeDueDeltas = (): void => {
      if (this.deltas.length === 0) return;
      const due = this.deltas.filter(({ after }) => after <= this.cursor);
      this.deltas = this.deltas.filter(({ after }) => after > this.cursor);
      for (const delta of due) {
        this.deltaChars -= delta.text.length;
        if (delta.after > this.closed) items.push({ delta });
      }
    };
    for (const event of events) {
      takeDueDeltas();
      items.push({ event });
      this.cursor = event.paddock.seq;
      if (event.type === 'span.model_request_end' || isResult(event)) this.closed = this.cursor;
    }
    takeDueDeltas();
    return items;
  }
}
