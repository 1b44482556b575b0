/** The code is Postgres's own for too many connections, so that this counts as an outage. */
const busy = (): Error =>
  Object.assign(new Error("The tenant's share of the Postgres connections stayed in use"), { code: '53300' });

/**
 * Keeps one tenant from filling the pool, as its writers would behind a locked session. A tenant gets another connection
 * only while it holds fewer than twice as many as tenants have left over: 8 of 12 for the first, and 3 for the next.
 */
export class PoolShares {
  private readonly held = new Map<string, number>();
  private readonly waiting = new Map<string, Set<() => void>>();

  constructor(
    private free: number,
    private readonly patienceMs: number,
  ) {}

  async within<T>(tenantId: string, work: () => Promise<T>): Promise<T> {
    if (this.mayTake(tenantId)) this.count(tenantId, 1);
    else await this.wait(tenantId);
    try {
      return await work();
    } finally {
      this.count(tenantId, -1);
      this.handOn();
    }
  }

  private heldBy(tenantId: string): number {
    return this.held.get(tenantId) ?? 0;
  }

  private mayTake(tenantId: string): boolean {
    return this.heldBy(tenantId) < 2 * this.free;
  }

  private count(tenantId: string, change: 1 | -1): void {
    const held = this.heldBy(tenantId) + change;
    if (held === 0) this.held.delete(tenantId);
    else this.held.set(tenantId, held);
    this.free -= change;
  }

  private wait(tenantId: string): Promise<void> {
    const line = this.waiting.get(tenantId) ?? new Set();
    this.waiting.set(tenantId, line);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        clearTimeout(timer);
        line.delete(enter);
        if (line.size === 0) this.waiting.delete(tenantId);
      };
      const enter = (): void => {
        leave();
        this.count(tenantId, 1);
        // To the back, so that tenants who hold equally many take turns.
        if (this.waiting.delete(tenantId)) this.waiting.set(tenantId, line);
        resolve();
      };
      const timer = setTimeout(() => {
        leave();
        reject(busy());
      }, this.patienceMs);
      line.add(enter);
    });
  }

  private handOn(): void {
    while (this.waiting.size > 0) {
      const poorest = [...this.waiting.keys()].reduce((a, b) => (this.heldBy(b) < this.heldBy(a) ? b : a));
      const [enter] = this.waiting.get(poorest) ?? [];
      if (!enter || !this.mayTake(poorest)) return;
      enter();
    }
  }
}
