import { unlessOutage, type Store, type TenantNotification, type TenantTx } from '#store';
import { Alarm } from './wakeup.ts';

const LOAD_BATCH = 50;

/** A changing list of a tenant's, such as its pending approvals. */
export interface Channel<Item> {
  /** The most items in a snapshot. */
  limit: number;
  /** What a snapshot would hold now. A revision differs whenever its item does. */
  current(tx: TenantTx, limit: number): Promise<{ id: string; revision: number }[]>;
  revision(item: Item): number;
  load(tx: TenantTx, ids: string[]): Promise<Item[]>;
  hinted(hint: Extract<TenantNotification, { type: 'session' }>): string[];
  /** What to say of an item that no longer exists. */
  gone(id: string, last: Item | undefined): Item | undefined;
}

/** One reader's view of a channel. Hints name what changed, and a timed comparison finds what they missed. */
export class ListFeed<Item extends { id: string }> {
  snapshot: { items: Item[]; truncated: boolean } = { items: [], truncated: false };
  private readonly alarm: Alarm;
  private readonly sent = new Map<string, Item>();
  private readonly dirty = new Set<string>();
  /** No longer in the list, so to be forgotten once their last state is sent. */
  private readonly leaving = new Set<string>();
  private missed = false;

  private constructor(
    private readonly read: <T>(work: (tx: TenantTx) => Promise<T>) => Promise<T>,
    private readonly channel: Channel<Item>,
    private readonly signal: AbortSignal,
  ) {
    this.alarm = new Alarm(signal);
  }

  static async open<Item extends { id: string }>(
    store: Store,
    tenantId: string,
    channel: Channel<Item>,
    signal: AbortSignal,
  ): Promise<ListFeed<Item>> {
    const feed = new ListFeed((work) => store.tenant(tenantId, work), channel, signal);
    // Subscribe before reading: a change committed in between would reach neither.
    await store.bus.subscribe('tenant', tenantId, (hint) => feed.hear(hint), signal);
    feed.snapshot = await feed.read(async (tx) => {
      const listed = await channel.current(tx, channel.limit + 1);
      const items = await channel.load(
        tx,
        listed.slice(0, channel.limit).map(({ id }) => id),
      );
      return { items, truncated: listed.length > channel.limit };
    });
    for (const item of feed.snapshot.items) feed.sent.set(item.id, item);
    return feed;
  }

  private hear(hint: TenantNotification | null): void {
    this.missed ||= !hint;
    if (hint?.type === 'session') for (const id of this.channel.hinted(hint)) this.dirty.add(id);
    if (this.missed || this.dirty.size > 0) this.alarm.ring();
  }

  async *changes(): AsyncGenerator<Item> {
    while (!this.signal.aborted) {
      if ((await this.alarm.next()) || this.missed) await this.compare();
      while (this.dirty.size > 0 && !this.signal.aborted) {
        const ids = [...this.dirty].slice(0, LOAD_BATCH);
        for (const id of ids) this.dirty.delete(id);
        const loaded = await unlessOutage(this.read((tx) => this.channel.load(tx, ids)));
        if (!loaded) break;
        yield* ids.flatMap(
          (id) =>
            this.change(
              id,
              loaded.find((item) => item.id === id),
            ) ?? [],
        );
      }
    }
  }

  private change(id: string, loaded: Item | undefined): Item | undefined {
    const last = this.sent.get(id);
    if (this.leaving.delete(id) || !loaded) this.sent.delete(id);
    else this.sent.set(id, loaded);
    if (!loaded) return this.channel.gone(id, last);
    return last && this.channel.revision(last) === this.channel.revision(loaded) ? undefined : loaded;
  }

  private async compare(): Promise<void> {
    this.missed = false;
    const listed = await unlessOutage(this.read((tx) => this.channel.current(tx, this.channel.limit)));
    if (!listed) return;
    const current = new Map(listed.map(({ id, revision }) => [id, revision]));
    for (const [id, revision] of current) {
      const last = this.sent.get(id);
      if (!last || this.channel.revision(last) !== revision) this.dirty.add(id);
    }
    for (const id of this.sent.keys()) {
      if (current.has(id)) continue;
      this.leaving.add(id);
      this.dirty.add(id);
    }
  }
}
