import type { Cluster } from '#cluster';
import type { SessionEvent } from '#protocol';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { startBalancer } from './balancer.ts';
import { Dice } from './dice.ts';
import { POLICY, scriptedAgent } from './errands.ts';
import { demandRunning, Faults, LEASE_SECONDS } from './faults.ts';
import { countEach, figuresOf } from './figures.ts';
import { Schedule } from './schedule.ts';
import { User, type Visit } from './user.ts';
import { judge, type Evidence } from './verdict.ts';
import { Watch } from './watch.ts';

const TENANTS = 3;
const USERS_A_TENANT = 4;
const MOST_TURNS_A_SESSION = 10;

export interface ChaosOptions {
  seed: number;
  /** Those that users begin and wait for. Their afterthoughts and the monitors start more. */
  turns: number;
  queue: 'redis' | 'postgres';
  onFault?: (line: string) => void;
}

/** Starts a Paddock of its own, works it and harms it at once, and then judges what is left. */
export async function runChaos(options: ChaosOptions) {
  const postgres = await startPostgres();
  try {
    const stack = await Stack.start({
      queue: options.queue,
      database: await createDatabaseOn(postgres.url, { owner: 'plain' }),
      settings: { PADDOCK_LEASE_SECONDS: String(LEASE_SECONDS), PADDOCK_SANDBOX_IDLE_SECONDS: '20' },
    });
    return await runOn(stack, postgres, options).finally(() => stack.close());
  } finally {
    await postgres.stop();
  }
}

async function runOn(stack: Stack, postgres: Cluster, { seed, turns, onFault = () => {} }: ChaosOptions) {
  const { redis, model } = stack;
  const diceFor = (name: string) => new Dice(seed, name);
  const [gateway, worker] = await Promise.all([stack.add('gateway'), stack.add('worker')]);
  const [gateways, workers] = [
    [stack.gateway, gateway],
    [stack.worker, worker],
  ];
  const tenants = await Promise.all(range(1, TENANTS).map(() => stack.tenant({ policy: POLICY })));
  const agent = scriptedAgent(seed);
  model.respond((request) => {
    // It would keep every conversation at every length.
    model.requests.length = 0;
    return agent(request);
  });

  const balancer = await startBalancer(gateways);
  const watch = new Watch();
  const faults = new Faults({ stack, gateways, workers, postgres, redis }, diceFor('faults'));
  const schedule = new Schedule(faults, turns, watch);
  const around = { stack, url: balancer.url, schedule, watch };
  const users = tenants.flatMap((tenant) => range(1, USERS_A_TENANT).map(() => new User(tenant, around)));

  const length = Math.min(MOST_TURNS_A_SESSION, Math.ceil(turns / users.length));
  const sessions = range(0, Math.ceil(turns / length) - 1).values();
  const work = async (user: User) => {
    for (const index of sessions)
      await user.converse(`s${index + 1}`, Math.min(length, turns - index * length), diceFor);
  };
  await Promise.all([
    watch.guard('The faults', schedule.run(onFault)),
    ...users.map((user) => watch.guard('A user', work(user))),
  ]);
  await watch.guard('Coming to rest', comeToRest(stack, users, watch));
  watch.end();
  balancer.close();

  const errors = stack.servers.flatMap((server) => server.errors);
  const evidence = await gather(stack, visitsOf(users));
  return {
    faults: countEach(schedule.struck),
    figures: { ...figuresOf(evidence, users), 'Sessions taken from a paused worker': faults.overtaken },
    violations: {
      ...judge(evidence),
      'The model refuses no conversation': model.rejections.map(({ message }) => message),
      'The run reaches its end': watch.failure ? [watch.failure] : [],
    },
    errors,
  };
}

const visitsOf = (users: User[]): Visit[] => users.flatMap((user) => user.visits);

/** Until no session has anything left to do, and every stream has had the time to reach its log's end. */
async function comeToRest(stack: Stack, users: User[], watch: Watch): Promise<void> {
  const resting = `SELECT id, last_seq FROM sessions
    WHERE status = 'idle' AND due_at IS NULL AND lease_owner IS NULL AND running_jobs = 0`;
  await watch.until(async () => {
    for (const server of stack.servers) demandRunning(server);
    const rows = await stack.sql<{ id: string; last_seq: number }>(resting);
    const ends = new Map(rows.map(({ id, last_seq }) => [id, last_seq]));
    return visitsOf(users).every(({ id, socket, sse }) =>
      [socket, sse].every((stream) => (stream.at(-1)?.paddock.seq ?? 0) === ends.get(id)),
    );
  }, 250);
}

/** The logs come straight from their table, so a gateway that reads them wrongly cannot agree with itself. */
async function gather(stack: Stack, visits: Visit[]): Promise<Evidence[]> {
  const rows = await stack.sql<{ id: string; parent: string | null; log: SessionEvent[] }>(
    `SELECT s.id, s.parent_id AS parent, json_agg(e.body ORDER BY e.seq) AS log
     FROM sessions s JOIN events e ON e.session_id = s.id GROUP BY s.id, s.parent_id`,
  );
  const logs = new Map(rows.map(({ id, log }) => [id, log]));
  return visits.map((visit) => ({
    ...visit,
    log: logs.get(visit.id) ?? [],
    ran: visit.marks('began'),
    finished: visit.marks('finished'),
    children: Object.fromEntries(rows.flatMap(({ id, parent, log }) => (parent === visit.id ? [[id, log]] : []))),
  }));
}
