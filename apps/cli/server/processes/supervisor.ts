import { setTimeout as sleep } from 'node:timers/promises';
import type { ManagedProcess } from '#cluster';
import { messageOf } from '#protocol';

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30_000;
const HEALTHY_MS = 60_000;

export interface Restartable {
  /** Resolves when it is ready. */
  start(): Promise<ManagedProcess>;
  stop(): Promise<void>;
}

/** Restarts processes that end. If the first start fails, the caller gets the error; later starts are retried. */
export class Supervisor {
  readonly #tiers: Restartable[][] = [];
  #stopping = false;

  constructor(private readonly warn: (text: string) => void) {}

  /** Starts these processes together. They may depend on those started earlier, and so are stopped before them. */
  async start(tier: Record<string, Restartable>): Promise<void> {
    this.#tiers.unshift(Object.values(tier));
    await Promise.all(
      Object.entries(tier).map(async ([name, part]) => void this.#keep(name, part, await part.start())),
    );
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    for (const tier of this.#tiers) await Promise.all(tier.map((part) => part.stop()));
  }

  async #keep(name: string, part: Restartable, first: ManagedProcess): Promise<void> {
    let running = Promise.resolve(first);
    for (let delay = FIRST_DELAY_MS; ; delay = Math.min(delay * 2, LONGEST_DELAY_MS)) {
      const since = performance.now();
      const end = await running.then(
        async (service) => `${name} ${await service.ended}.`,
        (error: unknown) => `${name} did not start. ${messageOf(error)}`,
      );
      if (this.#stopping) return;
      if (performance.now() - since > HEALTHY_MS) delay = FIRST_DELAY_MS;
      this.warn(`${end} Starting it again in ${delay / 1000} s.`);
      await sleep(delay);
      if (this.#stopping) return;
      running = part.start();
    }
  }
}
