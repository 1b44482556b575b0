import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge } from 'prom-client';
import type { Store } from '#store';

const READ_MS = 1000;

/** The other metrics matter most during an outage, so a scrape does not wait long for Postgres, or fail with it. */
const orNull = <T>(read: Promise<T>): Promise<T | null> =>
  Promise.race([read.catch(() => null), sleep(READ_MS, null, { ref: false })]);

/** These are read from Postgres at each scrape, and have no value while it is away. */
export function registerRunnerMetrics({ runnerStatuses }: Store): void {
  const runners: Gauge = new Gauge({
    name: 'paddock_runners',
    help: 'Runners of all pools. Every gateway reports the same ones.',
    labelNames: ['state'],
    async collect() {
      const counts = await orNull(runnerStatuses.countByState());
      runners.reset();
      for (const [state, count] of Object.entries(counts ?? {})) runners.set({ state }, count);
    },
  });
  const commands: Gauge = new Gauge({
    name: 'paddock_commands_waiting',
    help: "Commands that go on without a worker's slot. Every gateway reports the same ones.",
    async collect() {
      const count = await orNull(runnerStatuses.countWaitingCommands());
      if (count === null) commands.remove();
      else commands.set(count);
    },
  });
}
