const RESERVED_FRACTION = 1 / 4;
/** A tenant may take a reserved slot only while more than this many are free for each slot that it holds. */
const FREE_FOR_EACH_HELD = 4;

interface WaitTimeout {
  ms: number;
  /** Makes the error with which a wait rejects when it times out. */
  error(): Error;
}

/**
 * A semaphore whose slots tenants compete for, such as a worker's turns or a pool's connections. Three quarters are first
 * come, first served. The last quarter is reserved for tenants that hold few, and its last four slots for those that hold
 * none. Of 64 slots, tenants that each want all of them get 48, 4, 3, 2, 2, and then 1 each. A freed slot goes to the
 * waiting tenant that holds the fewest.
 */
export class FairShare {
  private readonly held = new Map<string, number>();
  private readonly waiting = new Map<string, Set<() => void>>();
  private taken = 0;
  readonly reserved: number;

  constructor(
    readonly size: number,
    private readonly timeout?: WaitTimeout,
  ) {
    this.reserved = Math.ceil(size * RESERVED_FRACTION);
  }

  get free(): number {
    return this.size - this.taken;
  }

  heldBy(tenantId: string): number {
    return this.held.get(tenantId) ?? 0;
  }

  /** How many more slots the tenant could take if `free` slots were free. */
  roomFor(tenantId: string, free = this.free): number {
    const fromReserve = Math.ceil((free - FREE_FOR_EACH_HELD * this.heldBy(tenantId)) / (FREE_FOR_EACH_HELD + 1));
    return Math.max(0, free - this.reserved, fromReserve);
  }

  /** The tenants that hold slots, and may take no more. */
  atLimit(): string[] {
    return [...this.held.keys()].filter((tenantId) => this.roomFor(tenantId) === 0);
  }

  /** Takes a slot without waiting, and returns the function that frees it. Returns null if the tenant has its full share. */
  take(tenantId: string): (() => void) | null {
    return this.roomFor(tenantId) > 0 ? this.occupy(tenantId) : null;
  }

  /** Waits for a slot, and holds it while `work` runs. `signal` ends only the wait. */
  async within<T>(tenantId: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const release = this.take(tenantId) ?? (await this.wait(tenantId, signal));
    try {
      return await work();
    } finally {
      release();
    }
  }

  private occupy(tenantId: string): () => void {
    this.count(tenantId, 1);
    let released = false;
    return () => {
      if (released) return;
      released = true;
      this.count(tenantId, -1);
      this.admitWaiters();
    };
  }

  private count(tenantId: string, change: 1 | -1): void {
    const held = this.heldBy(tenantId) + change;
    if (held === 0) this.held.delete(tenantId);
    else this.held.set(tenantId, held);
    this.taken += change;
  }

  private wait(tenantId: string, signal: AbortSignal | undefined): Promise<() => void> {
    signal?.throwIfAborted();
    const { timeout } = this;
    const queue = this.waiting.get(tenantId) ?? new Set();
    this.waiting.set(tenantId, queue);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        queue.delete(enter);
        if (queue.size === 0) this.waiting.delete(tenantId);
      };
      const enter = (): void => {
        leave();
        // Move the tenant to the back, so that tenants that hold equally many slots take turns.
        if (this.waiting.delete(tenantId)) this.waiting.set(tenantId, queue);
        resolve(this.occupy(tenantId));
      };
      const giveUp = (error: Error): void => {
        leave();
        reject(error);
      };
      const abort = (): void => giveUp(signal?.reason as Error);
      const timer = timeout && setTimeout(() => giveUp(timeout.error()), timeout.ms);
      signal?.addEventListener('abort', abort);
      queue.add(enter);
    });
  }

  private admitWaiters(): void {
    while (this.waiting.size > 0) {
      const next = [...this.waiting.keys()].reduce((a, b) => (this.heldBy(b) < this.heldBy(a) ? b : a));
      const [enter] = this.waiting.get(next) ?? [];
      if (!enter || this.roomFor(next) === 0) return;
      enter();
    }
  }
}
