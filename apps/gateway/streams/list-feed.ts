import { unlessOutage, type Store, type TenantNotification, type TenantTx, type Transact } from '#store';
import { Wakeup } from './wakeup.ts';

const LOAD_BATCH = 50;

/** One of a tenant's lists that a client can subscribe to, such as the pending approvals. */
export interface ListSource<Item> {
  /** The most items in a snapshot. */
  limit: number;
  /** The ids that a snapshot would hold now. An item's revision changes whenever the item does. */
  current(tx: TenantTx, limit: number): Promise<{ id: string; revision: number }[]>;
  revision(item: Item): number;
  load(tx: TenantTx, ids: string[]): Promise<Item[]>;
  changedIds(notification: Extract<TenantNotification, { type: 'session' }>): string[];
  /** The change to send for an item that no longer exists. */
  deleted(id: string, last: Item | undefined): Item | undefined;
}

/** One subscriber's view of a list. Notifications name the changed items, and a periodic comparison finds any others. */
export class ListFeed<Item extends { id: string }> {
  snapshot: { items: Item[]; truncated: boolean } = { items: [], truncated: false };
  private readonly wakeup: Wakeup;
  private readonly sent = new Map<string, Item>();
  private readonly dirty = new Set<string>();
  /** Items that have left the list. They are forgotten once their last state has been sent. */
  private readonly leaving = new Set<string>();
  private missed = false;

  private constructor(
    private readonly read: Transact,
    private readonly source: ListSource<Item>,
    private readonly signal: AbortSignal,
  ) {
    this.wakeup = new Wakeup(signal);
  }

  static async open<Item extends { id: string }>(
    store: Store,
    tenantId: string,
    source: ListSource<Item>,
    signal: AbortSignal,
  ): Promise<ListFeed<Item>> {
    const feed = new ListFeed((work) => store.tenant(tenantId, work), source, signal);
    // Subscribe before reading the snapshot, or a change that commits in between would be missed.
    await store.bus.subscribe('tenant', tenantId, (notification) => feed.onNotification(notification), signal);
    feed.snapshot = await feed.read(async (tx) => {
      const listed = await source.current(tx, source.limit + 1);
      const ids = listed.slice(0, source.limit).map(({ id }) => id);
      const items = await source.load(tx, ids);
      return { items, truncated: listed.length > source.limit };
    });
    for (const item of feed.snapshot.items) feed.sent.set(item.id, item);
    return feed;
  }

  private onNotification(notification: TenantNotification | null): void {
    this.missed ||= !notification;
    if (notification?.type === 'session') for (const id of this.source.changedIds(notification)) this.dirty.add(id);
    if (this.missed || this.dirty.size > 0) this.wakeup.wake();
  }

  async *changes(): AsyncGenerator<Item> {
    while (!this.signal.aborted) {
      if ((await this.wakeup.waitOrPoll()) || this.missed) await this.compare();
      while (this.dirty.size > 0 && !this.signal.aborted) {
        const ids = [...this.dirty].slice(0, LOAD_BATCH);
        for (const id of ids) this.dirty.delete(id);
        const loaded = await unlessOutage(this.read((tx) => this.source.load(tx, ids)));
        if (!loaded) break;
        const byId = new Map(loaded.map((item) => [item.id, item]));
        yield* ids.flatMap((id) => this.change(id, byId.get(id)) ?? []);
      }
    }
  }

  private change(id: string, loaded: Item | undefined): Item | undefined {
    const last = this.sent.get(id);
    if (this.leaving.delete(id) || !loaded) this.sent.delete(id);
    else this.sent.set(id, loaded);
    if (!loaded) return this.source.deleted(id, last);
    return last && this.source.revision(last) === this.source.revision(loaded) ? undefined : loaded;
  }

  private async compare(): Promise<void> {
    this.missed = false;
    const listed = await unlessOutage(this.read((tx) => this.source.current(tx, this.source.limit)));
    if (!listed) return;
    const current = new Map(listed.map(({ id, revision }) => [id, revision]));
    for (const [id, revision] of current) {
      const last = this.sent.get(id);
      if (!last || this.source.revision(last) !== revision) this.dirty.add(id);
    }
    for (const id of this.sent.keys()) {
      if (current.has(id)) continue;
      this.leaving.add(id);
      this.dirty.add(id);
    }
  }
}
