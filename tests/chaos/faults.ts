import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { Cluster, ManagedProcess } from '#cluster';
import type { Stack, TestRedis, TestServer } from '#testing';
import type { Dice } from './dice.ts';

export const LEASE_SECONDS = 3;
const LEASE_MS = LEASE_SECONDS * 1000;
const POLL_MS = 150;

/** The type of the last event in each of these sessions that the worker no longer holds. */
const LOST = `SELECT e.type FROM sessions s JOIN events e ON (e.tenant_id, e.session_id, e.seq) = (s.tenant_id, s.id, s.last_seq)
  WHERE s.id = ANY($1) AND s.lease_owner IS DISTINCT FROM $2`;

export interface Fault {
  name: string;
  /** Faults overlap unless they share this. The workers' do, so that one is left to take over. */
  victim: object;
  /** Resolves when the victim is back. */
  strike(this: void): Promise<void>;
}

interface Victims {
  stack: Stack;
  gateways: TestServer[];
  workers: TestServer[];
  postgres: Cluster;
  redis: TestRedis | undefined;
}

/** What can be done to the run's own processes. */
export class Faults {
  /** Of frozen workers: sessions that they had lost by the time they woke, which only the fence keeps them out of. */
  overtaken = 0;
  /** Known from the first restart on. */
  private postmaster: ManagedProcess | undefined;
  private postgresBack: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly victims: Victims,
    private readonly dice: Dice,
  ) {}

  /** One fault for each process, in a seeded order. Later rounds bring the rarer kinds. */
  round(number: number): Fault[] {
    const { gateways, workers, postgres, redis } = this.victims;
    const [worker, otherWorker] = this.dice.shuffle(workers) as [TestServer, TestServer];
    const [gateway, otherGateway] = this.dice.shuffle(gateways) as [TestServer, TestServer];
    const [rare, even] = [number % 4 === 0, number % 2 === 0];
    const signal = rare ? 'SIGTERM' : 'SIGKILL';
    const fault = (name: string, victim: object, mostMs: number, strike: (ms: number) => Promise<void>): Fault => {
      const ms = this.dice.between(0, mostMs);
      return { name, victim, strike: () => strike(ms) };
    };
    return this.dice.shuffle([
      fault(`${signal} to a worker`, workers, 1000, (ms) =>
        this.whenBusy(worker, () => this.replace(worker, signal, ms)),
      ),
      fault(`Pause a worker ${rare ? 'within' : 'past'} its lease`, workers, LEASE_MS / 2, (ms) =>
        this.whenBusy(otherWorker, () => freeze(otherWorker, () => (rare ? sleep(ms) : this.overtake(otherWorker)))),
      ),
      fault(`${signal} to a gateway`, gateway, 1000, (ms) => this.replace(gateway, signal, ms)),
      fault('Pause a gateway', otherGateway, LEASE_MS, (ms) => freeze(otherGateway, () => sleep(1000 + ms))),
      fault(even ? 'Crash Postgres' : 'Restart Postgres', postgres, 1000, (ms) => this.restartPostgres(even, ms)),
      ...(redis ? [emptying(redis, even)] : []),
    ]);
  }

  private async replace(server: TestServer, signal: NodeJS.Signals, downMs: number): Promise<void> {
    demandRunning(server);
    await server.stop(signal);
    await sleep(downMs);
    // A server does not start without Postgres and Redis, so it is tried again, as by a supervisor.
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

  private async whenBusy(worker: TestServer, strike: () => Promise<void>): Promise<void> {
    await poll(LEASE_MS, async () => (await this.sessionsOf(worker)).length > 0);
    await strike();
  }

  /** Ends when another worker is running a command in one of this one's sessions, so that waking it can do most harm. */
  private async overtake(worker: TestServer): Promise<void> {
    await sleep(LEASE_MS / 2);
    await this.postgresBack;
    const held = await this.sessionsOf(worker);
    let lost: { type: string }[] = [];
    await sleep(LEASE_MS / 2);
    await poll(2 * LEASE_MS, async () => {
      lost = await this.ask(LOST, [held, worker.workerId]);
      return held.length === 0 || lost.some(({ type }) => type === 'tool.started');
    });
    this.overtaken += lost.length;
  }

  private async sessionsOf({ workerId }: TestServer): Promise<string[]> {
    const rows = await this.ask<{ id: string }>('SELECT id FROM sessions WHERE lease_owner = $1', [workerId]);
    return rows.map(({ id }) => id);
  }

  /** Postgres may be down, which counts as no rows. */
  private ask<Row extends object>(text: string, values: unknown[]): Promise<Row[]> {
    return this.victims.stack.sql<Row>(text, values).catch(() => []);
  }

  private async restartPostgres(crash: boolean, downMs: number): Promise<void> {
    const { postgres } = this.victims;
    const restart = async () => {
      // SIGQUIT writes no checkpoint, so the next start recovers from the write-ahead log.
      await (crash && this.postmaster ? this.postmaster.stop('SIGQUIT') : postgres.stop());
      await sleep(downMs);
      this.postmaster = await postgres.start();
    };
    await (this.postgresBack = restart());
  }
}

export function demandRunning(server: TestServer): void {
  if (!server.running) throw new Error(`A server ended by itself. Its last words:\n${server.output.slice(-2000)}`);
}

async function freeze(server: TestServer, meanwhile: () => Promise<void>): Promise<void> {
  demandRunning(server);
  server.signal('SIGSTOP');
  await meanwhile().finally(() => server.signal('SIGCONT'));
}

const emptying = (redis: TestRedis, alive: boolean): Fault =>
  alive
    ? { name: 'Flush Redis', victim: redis, strike: () => flush(redis) }
    : { name: 'Kill Redis and start it empty', victim: redis, strike: () => redis.restartEmpty() };

async function flush({ url }: TestRedis): Promise<void> {
  const client = new Redis(url);
  await client.flushall().finally(() => client.disconnect());
}

/** Unlike `eventually`, it goes on when the time is up. */
async function poll(withinMs: number, holds: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + withinMs;
  while (!(await holds()) && performance.now() < deadline) await sleep(POLL_MS);
}
