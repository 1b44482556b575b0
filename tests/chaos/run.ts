import type { Cluster } from '#cluster';
import type { SessionEvent } from '#protocol';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { startBalancer } from './balancer.ts';
import { SeededRandom } from './random.ts';
import { POLICY, scriptedAgent } from './tasks.ts';
import { assertRunning, Faults, LEASE_SECONDS } from './faults.ts';
import { countEach, figuresOf } from './figures.ts';
import { Schedule } from './schedule.ts';
import { User, type FollowedSession } from './user.ts';
import { judge, type Evidence } from './verdict.ts';
import { RunGuard } from './guard.ts';

const TENANTS = 3;
const USERS_PER_TENANT = 4;
const MAX_TURNS_PER_SESSION = 10;

export interface ChaosOptions {
  seed: number;
  /** The turns that users begin and wait for. Their follow-up messages and the monitors start more. */
  turns: number;
  queue: 'redis' | 'postgres';
  onFault?: (line: string) => void;
}

/** Starts a Paddock, injects faults while users work with it, and then checks the promises against what happened. */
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
  const randomFor = (name: string) => new SeededRandom(seed, name);
  const [gateway, worker] = await Promise.all([stack.add('gateway'), stack.add('worker')]);
  const [gateways, workers] = [
    [stack.gateway, gateway],
    [stack.worker, worker],
  ];
  const tenants = await Promise.all(range(1, TENANTS).map(() => stack.tenant({ policy: POLICY })));
  const agent = scriptedAgent(seed);
  model.respond((request) => {
    // Otherwise the model would keep every request in memory.
    model.requests.length = 0;
    return agent(request);
  });

  const balancer = await startBalancer(gateways);
  const guard = new RunGuard();
  const faults = new Faults({ stack, gateways, workers, postgres, redis }, randomFor('faults'));
  const schedule = new Schedule(faults, turns, guard);
  const context = { stack, url: balancer.url, schedule, guard };
  const users = tenants.flatMap((tenant) => range(1, USERS_PER_TENANT).map(() => new User(tenant, context)));

  const length = Math.min(MAX_TURNS_PER_SESSION, Math.ceil(turns / users.length));
  const indexes = range(0, Math.ceil(turns / length) - 1).values();
  const work = async (user: User) => {
    for (const index of indexes)
      await user.converse(`s${index + 1}`, Math.min(length, turns - index * length), randomFor);
  };
  await Promise.all([
    guard.supervise('The faults', schedule.run(onFault)),
    ...users.map((user) => guard.supervise('A user', work(user))),
  ]);
  await guard.supervise('Coming to rest', waitUntilIdle(stack, users, guard));
  guard.end();
  balancer.close();

  const errors = stack.servers.flatMap((server) => server.errors);
  const evidence = await gather(stack, sessionsOf(users));
  return {
    faults: countEach(schedule.injected),
    figures: { ...figuresOf(evidence, users), 'Sessions taken from a paused worker': faults.overtaken },
    violations: {
      ...judge(evidence),
      'The model refuses no conversation': model.rejections.map(({ message }) => message),
      'The run reaches its end': guard.failure ? [guard.failure] : [],
    },
    errors,
  };
}

const sessionsOf = (users: User[]): FollowedSession[] => users.flatMap((user) => user.sessions);

/** Waits until no session has anything left to do, and every stream has reached the end of its log. */
async function waitUntilIdle(stack: Stack, users: User[], guard: RunGuard): Promise<void> {
  const resting = `SELECT id, last_seq FROM sessions
    WHERE status = 'idle' AND due_at IS NULL AND lease_owner IS NULL AND running_jobs = 0`;
  await guard.until(async () => {
    for (const server of stack.servers) assertRunning(server);
    const rows = await stack.sql<{ id: string; last_seq: number }>(resting);
    const ends = new Map(rows.map(({ id, last_seq }) => [id, last_seq]));
    return sessionsOf(users).every(({ id, socket, sse }) =>
      [socket, sse].every((stream) => (stream.at(-1)?.paddock.seq ?? 0) === ends.get(id)),
    );
  }, 250);
}

/** Reads the logs straight from their table, so that a bug in the gateway's reading shows as a difference. */
async function gather(stack: Stack, sessions: FollowedSession[]): Promise<Evidence[]> {
  const rows = await stack.sql<{ id: string; parent: string | null; log: SessionEvent[] }>(
    `SELECT s.id, s.parent_id AS parent, json_agg(e.body ORDER BY e.seq) AS log
     FROM sessions s JOIN events e ON e.session_id = s.id GROUP BY s.id, s.parent_id`,
  );
  const logs = new Map(rows.map(({ id, log }) => [id, log]));
  return sessions.map((session) => ({
    ...session,
    log: logs.get(session.id) ?? [],
    ran: session.marks('began'),
    finished: session.marks('finished'),
    children: Object.fromEntries(rows.flatMap(({ id, parent, log }) => (parent === session.id ? [[id, log]] : []))),
  }));
}
