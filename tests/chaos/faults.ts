import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { Cluster, ManagedProcess } from '#cluster';
import type { Stack, TestRedis, TestServer } from '#testing';
import type { SeededRandom } from './random.ts';

export const LEASE_SECONDS = 3;
const LEASE_MS = LEASE_SECONDS * 1000;
const POLL_MS = 150;

/** Of the sessions in $1, finds those that the worker $2 no longer holds, and gives the type of each one's last event. */
const LOST = `SELECT e.type FROM sessions s JOIN events e ON (e.tenant_id, e.session_id, e.seq) = (s.tenant_id, s.id, s.last_seq)
  WHERE s.id = ANY($1) AND s.lease_owner IS DISTINCT FROM $2`;

export interface Fault {
  name: string;
  /** Faults overlap unless they have the same target. Both workers are one target, so that one is left to take over. */
  target: object;
  /** Resolves when the target is back. */
  inject(this: void): Promise<void>;
}

interface FaultTargets {
  stack: Stack;
  gateways: TestServer[];
  workers: TestServer[];
  postgres: Cluster;
  redis: TestRedis | undefined;
}

/** The faults that a run injects into its own processes. */
export class Faults {
  /** How many sessions paused workers had lost when they woke. Only the lease's epoch keeps them from writing to those. */
  overtaken = 0;
  /** This is undefined until the first restart. */
  private postmaster: ManagedProcess | undefined;
  private postgresBack: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly targets: FaultTargets,
    private readonly random: SeededRandom,
  ) {}

  /** One fault for each process, in a seeded order. Later rounds bring the rarer kinds. */
  round(number: number): Fault[] {
    const { gateways, workers, postgres, redis } = this.targets;
    const [worker, otherWorker] = this.random.shuffle(workers) as [TestServer, TestServer];
    const [gateway, otherGateway] = this.random.shuffle(gateways) as [TestServer, TestServer];
    const [rare, even] = [number % 4 === 0, number % 2 === 0];
    const signal = rare ? 'SIGTERM' : 'SIGKILL';
    const fault = (name: string, target: object, mostMs: number, inject: (ms: number) => Promise<void>): Fault => {
      const ms = this.random.between(0, mostMs);
      return { name, target, inject: () => inject(ms) };
    };
    return this.random.shuffle([
      fault(`${signal} to a worker`, workers, 1000, (ms) =>
        this.whenBusy(worker, () => this.replace(worker, signal, ms)),
      ),
      fault(`Pause a worker ${rare ? 'within' : 'past'} its lease`, workers, LEASE_MS / 2, (ms) =>
        this.whenBusy(otherWorker, () => freeze(otherWorker, () => (rare ? sleep(ms) : this.overtake(otherWorker)))),
      ),
      fault(`${signal} to a gateway`, gateway, 1000, (ms) => this.replace(gateway, signal, ms)),
      fault('Pause a gateway', otherGateway, LEASE_MS, (ms) => freeze(otherGateway, () => sleep(1000 + ms))),
      fault(even ? 'Crash Postgres' : 'Restart Postgres', postgres, 1000, (ms) => this.restartPostgres(even, ms)),
      ...(redis ? [redisFault(redis, even)] : []),
    ]);
  }

  private async replace(server: TestServer, signal: NodeJS.Signals, downMs: number): Promise<void> {
    assertRunning(server);
    await server.stop(signal);
    await sleep(downMs);
    // A server does not start without Postgres and Redis, so its start is retried, as a supervisor would.
    for (let tries = 1; ; tries++) {
      await this.postgresBack;
      try {
        await server.start();
        return;
      } catch (error) {
        if (tries === 5) throw error;
      }
    }
  }

  private async whenBusy(worker: TestServer, inject: () => Promise<void>): Promise<void> {
    await poll(LEASE_MS, async () => (await this.sessionsOf(worker)).length > 0);
    await inject();
  }

  /** Waits until another worker runs a command in a session of this paused worker, which is the worst moment to wake it. */
  private async overtake(worker: TestServer): Promise<void> {
    await sleep(LEASE_MS / 2);
    await this.postgresBack;
    const held = await this.sessionsOf(worker);
    let lost: { type: string }[] = [];
    await sleep(LEASE_MS / 2);
    await poll(2 * LEASE_MS, async () => {
      lost = await this.query(LOST, [held, worker.workerId]);
      return held.length === 0 || lost.some(({ type }) => type === 'tool.started');
    });
    this.overtaken += lost.length;
  }

  private async sessionsOf({ workerId }: TestServer): Promise<string[]> {
    const rows = await this.query<{ id: string }>('SELECT id FROM sessions WHERE lease_owner = $1', [workerId]);
    return rows.map(({ id }) => id);
  }

  /** Postgres may be down, which counts as no rows. */
  private query<Row extends object>(text: string, values: unknown[]): Promise<Row[]> {
    return this.targets.stack.sql<Row>(text, values).catch(() => []);
  }

  private async restartPostgres(crash: boolean, downMs: number): Promise<void> {
    const { postgres } = this.targets;
    const restart = async () => {
      // SIGQUIT writes no checkpoint, so the next start recovers from the write-ahead log.
      await (crash && this.postmaster ? this.postmaster.stop('SIGQUIT') : postgres.stop());
      await sleep(downMs);
      this.postmaster = await postgres.start();
    };
    await (this.postgresBack = restart());
  }
}

export function assertRunning(server: TestServer): void {
  if (!server.running) throw new Error(`A server ended by itself. Its last words:\n${server.output.slice(-2000)}`);
}

async function freeze(server: TestServer, meanwhile: () => Promise<void>): Promise<void> {
  assertRunning(server);
  server.signal('SIGSTOP');
  await meanwhile().finally(() => server.signal('SIGCONT'));
}

const redisFault = (redis: TestRedis, alive: boolean): Fault =>
  alive
    ? { name: 'Flush Redis', target: redis, inject: () => flush(redis) }
    : { name: 'Kill Redis and start it empty', target: redis, inject: () => redis.restartEmpty() };

async function flush({ url }: TestRedis): Promise<void> {
  const client = new Redis(url);
  await client.flushall().finally(() => client.disconnect());
}

/** Like `eventually`, but it does not throw when the time is up. */
async function poll(withinMs: number, holds: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + withinMs;
  while (!(await holds()) && performance.now() < deadline) await sleep(POLL_MS);
}
