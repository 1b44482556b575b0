import { existsSync } from 'node:fs';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { bash, eventually, hold, says, startRedis, TestServer, TestSession, toolset } from '#testing';
import { HeldCommand, lockSession, range, writersWait } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const readiness = async ({ url }) => {
  const response = await fetch(`${url}/readyz`);
  return { status: response.status, ...(await response.json()) };
};

/** Holds every model request. `gates` has one for each that has arrived. */
function holdRequests({ model }) {
  const gates = [];
  model.respond(() => {
    gates.push(hold());
    return [gates.at(-1), says('Done.')];
  });
  return gates;
}

/** Resolves when the worker has swept, and has dealt with what was queued before. It takes a session that has no job. */
async function sweepPasses(stack) {
  const session = await (await stack.tenant()).session();
  await stack.sql('UPDATE sessions SET due_at = now() WHERE id = $1', [session.id]);
  const taken = 'SELECT FROM sessions WHERE id = $1 AND due_at IS NULL';
  await eventually(async () => (await stack.sql(taken, [session.id])).length > 0);
}

function noInputIsLeftBehind(stack) {
  test('messages and answers that arrive as a job finishes are each taken up once', async () => {
    stack.model.respond(({ messages }) =>
      messages.at(-1).text.startsWith('ask') ? bash('echo x >> tally') : says('Done.'),
    );
    const tenant = await stack.tenant();
    const agent = await tenant.agent({ tools: toolset('always_ask') });
    const [talking, asking] = await Promise.all([tenant.session(), tenant.session({ agent })]);
    const texts = range(1, 40).map((round) => `message ${round}`);
    const talk = async () => {
      for (const text of texts) {
        await talking.send(text);
        // The request shows that the turn is about to end, which is when the next message is most easily missed.
        await talking.next('span.model_request_start');
      }
    };
    const answer = async () => {
      for (const round of range(1, 15)) {
        await asking.send(`ask ${round}`);
        await asking.decide({ id: (await asking.next('approval.requested')).approval_id }, 'allow');
        await asking.next('agent.tool_result');
      }
    };
    await Promise.all([talk(), answer()]);
    await Promise.all([talking.ended(), asking.ended()]);

    const taken = (await talking.events('turn.started')).flatMap(({ input_ids }) => input_ids);
    expect(taken).toEqual((await talking.events('user.message')).map(({ id }) => id));
    expect(taken).toHaveLength(40);
    expect(await asking.file('tally')).toBe('x\n'.repeat(15));
  });
}

describe('on Redis', () => {
  const stack = useStack({ queue: 'redis', settings: { PADDOCK_WORKER_CONCURRENCY: '2' } });
  noInputIsLeftBehind(stack);

  test('a Redis that restarts empty loses no session, be it queued, active, or waiting for an approval or a command', async () => {
    const tenant = await stack.tenant();
    stack.model.script(bash('echo x >> tally'));
    const waiting = await tenant.startAsking('Go.');
    const approval = await waiting.approval();
    const command = await HeldCommand.start(stack, tenant);
    await command.session.next('tool.waiting');
    const active = [];
    for (const owner of [tenant, await stack.tenant()]) {
      const gate = hold();
      stack.model.script([gate, bash('echo x >> tally')]);
      active.push({ gate, session: await owner.start('Go.') });
      await gate.reached;
    }
    const queued = await tenant.start('Go.');
    const ending = queued.ended();
    await stack.redis.restartEmpty();
    expect(await queued.events('turn.started')).toEqual([]);

    await waiting.decide(approval, 'allow');
    command.finish();
    for (const { gate } of active) gate.release();
    const sessions = [waiting, command.session, ...active.map(({ session }) => session)];
    const endings = await Promise.all([ending, ...sessions.map((session) => session.ended())]);
    expect(endings.map(({ outcome }) => outcome)).toEqual(Array(5).fill('completed'));
    for (const session of sessions) {
      expect(await session.results()).toMatchObject([{ outcome: 'ran' }]);
      expect(await session.file('tally')).toBe('x\n');
    }
  });

  test('a worker is not ready while Redis is away, and messages are still accepted', async () => {
    stack.model.respond(() => says('Done.'));
    expect(await readiness(stack.worker)).toMatchObject({ status: 200, ok: true });
    await stack.redis.stop();
    expect(await readiness(stack.worker)).toMatchObject({ status: 503, database: true, queue: false });
    expect((await fetch(`${stack.worker.url}/healthz`)).status).toBe(200);
    const session = await (await stack.tenant()).start('Go.');
    await session.next('user.message');

    await stack.redis.restartEmpty();
    expect((await session.ended()).outcome).toBe('completed');
    await eventually(async () => (await readiness(stack.worker)).ok);
  });

  test('a worker is not ready when the queue answers but hands out nothing', async () => {
    stack.model.respond(() => says('Done.'));
    const redis = new Redis(stack.redis.url);
    try {
      await redis.hset('bull:turns-idle:meta', 'paused', 1);
      const worker = await stack.add('worker', { PADDOCK_WORKER_POOL: 'idle', PADDOCK_LEASE_SECONDS: '3' });
      const session = await (await stack.tenant({ quotas: { pool: 'idle' } })).start('Go.');
      await stack.sql("UPDATE sessions SET due_at = now() - interval '1 hour' WHERE id = $1", [session.id]);
      await eventually(async () => !(await readiness(worker)).consuming);
      expect(await readiness(worker)).toMatchObject({ status: 503, queue: true });
      await worker.kill();
    } finally {
      redis.disconnect();
    }
  });

  test('a session stays with the worker that has just run it, unless that one is half full or gone', async () => {
    stack.model.respond(() => says('Done.'));
    const redis = new Redis(stack.redis.url);
    const worker = await stack.add('worker', { PADDOCK_WORKER_POOL: 'warm' });
    const tenants = await Promise.all(range(1, 2).map(() => stack.tenant({ quotas: { pool: 'warm' } })));
    const [session, other] = await Promise.all(tenants.map((tenant) => tenant.start('First.')));
    const queue = new Queue('turns-warm', { connection: redis });
    try {
      await Promise.all([session.ended(), other.ended()]);
      await queue.pause();
      await session.send('Past the queue.');
      expect((await session.ended()).outcome).toBe('completed');

      const gate = hold();
      stack.model.script([gate, says('Done.')]);
      await other.send('Take one of the two slots.');
      await other.next('span.model_request_start');
      await session.send('Through the queue.');
      await eventually(async () => (await queue.getJobs()).some((job) => job?.data.sessionId === session.id));
      expect(await session.events('turn.started')).toHaveLength(2);
      await queue.resume();
      gate.release();
      await Promise.all([session.ended(), other.ended()]);

      await worker.killAndReplace();
      await session.send('To another worker.');
      expect((await session.ended()).outcome).toBe('completed');
    } finally {
      await worker.kill();
      await queue.close();
      redis.disconnect();
    }
  });

  test('neither server starts on a Redis that evicts keys', async () => {
    const evicting = await startRedis();
    const redis = new Redis(evicting.url);
    try {
      await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
      const environment = { ...stack.environment, REDIS_URL: evicting.url };
      const refused = (name) =>
        expect(new TestServer(name, environment).start()).rejects.toThrow(/exited with 78[^]*noeviction/);
      await Promise.all([refused('gateway'), refused('worker')]);
    } finally {
      redis.disconnect();
      await evicting.stop();
    }
  });
});

describe('on Postgres', () => {
  const stack = useStack({ settings: { PADDOCK_LEASE_SECONDS: '5' } });
  noInputIsLeftBehind(stack);

  test('writers to one session wait for each other, and a reader sees their events in order with no gap', async () => {
    stack.model.respond(() => says('Done.'));
    const tenant = await stack.tenant();
    const session = await tenant.session();
    const gateway = await stack.add('gateway');
    const writers = [session, new TestSession(tenant.http.at(gateway.url), session.id)];
    const unlock = await lockSession(stack, session);
    const send = (index) => writers[index % 2].send(`message ${index}`);
    const sending = range(1, 4).map(send);
    await writersWait(stack, 4);
    const whileLocked = await session.events();

    const seen = [];
    const reading = session.next('user.message', ({ id }) => seen.push(id) === 40);
    sending.push(...range(5, 40).map(send));
    await unlock();
    const sent = (await Promise.all(sending)).flat().toSorted((a, b) => a.paddock.seq - b.paddock.seq);
    await reading;
    await eventually(async () => (await tenant.http.call('getSession', session)).status === 'idle');
    await gateway.kill();

    expect(whileLocked).toEqual([]);
    expect(seen).toEqual(sent.map(({ id }) => id));
    const seqs = (await session.events()).map(({ paddock }) => paddock.seq);
    expect(seqs).toEqual(range(1, seqs.length));
  });

  test("a session waits for a worker of its tenant's pool", async () => {
    stack.model.respond(() => says('Done.'));
    const session = await (await stack.tenant({ quotas: { pool: 'gpu' } })).start('Go.');
    await sweepPasses(stack);
    expect(await session.events('turn.started')).toEqual([]);
    const worker = await stack.add('worker', { PADDOCK_WORKER_POOL: 'gpu' });
    expect((await session.ended()).outcome).toBe('completed');
    await worker.kill();
  });

  test("a tenant's backlog stays within max_concurrent_turns, and holds up no other tenant", async () => {
    const gates = holdRequests(stack);
    const busy = await stack.tenant({ quotas: { max_concurrent_turns: 2 } });
    const backlog = await Promise.all(range(1, 8).map(() => busy.start('Go.')));
    await stack.model.requestAt(1);
    await sweepPasses(stack);
    expect(gates).toHaveLength(2);
    stack.model.script(says('Done.'));
    await (await (await stack.tenant()).start('Go.')).ended();

    for (const done of range(1, 8)) {
      gates[done - 1].release();
      await eventually(() => gates.length >= Math.min(done + 2, 8));
      expect(gates).toHaveLength(Math.min(done + 2, 8));
    }
    await Promise.all(backlog.map((session) => session.ended()));
  });

  test("a suspended tenant's turn stops after its step, and goes on when the suspension is lifted", async () => {
    const tenant = await stack.tenant();
    const command = await HeldCommand.start(stack, tenant);
    await stack.operator.call('suspendTenant', { params: { id: tenant.id } });
    command.finish();
    await eventually(() => !command.running);
    const released = 'SELECT FROM sessions WHERE id = $1 AND lease_owner IS NULL';
    await eventually(async () => (await stack.sql(released, [command.session.id])).length > 0);
    await sweepPasses(stack);
    expect(stack.model.requests).toHaveLength(1);

    await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { suspended: false } });
    expect((await command.session.ended()).outcome).toBe('completed');
    expect(await command.session.results()).toMatchObject([{ outcome: 'ran' }]);
  });

  test('deleting a running session, or its tenant, stops the command and removes the folders', async () => {
    const [keeper, leaver] = await Promise.all([stack.tenant(), stack.tenant()]);
    const commands = [await HeldCommand.start(stack, keeper), await HeldCommand.start(stack, leaver)];
    await keeper.http.call('deleteSession', commands[0].session);
    await stack.operator.call('deleteTenant', { params: { id: leaver.id } });
    await eventually(() => commands.every(({ running, folder }) => !running && !existsSync(folder)));
    expect(stack.model.requests).toHaveLength(2);
  });

  test('a busy process keeps under 30 Postgres connections, however many pools there are', async () => {
    stack.model.respond(() => says('Done.'));
    const connections = async () => {
      const others = 'datname = current_database() AND pid <> pg_backend_pid()';
      return (await stack.sql(`SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND ${others}`))
        .length;
    };
    const tenant = await stack.tenant();
    const sessions = await Promise.all(range(1, 60).map(() => tenant.start('Go.')));
    await Promise.all(sessions.map((session) => session.ended().then(() => session.file('none'))));
    for (const index of range(1, 10)) {
      const pooled = await stack.tenant({ quotas: { pool: `pool-${index}` } });
      await Promise.all(range(1, 4).map(() => pooled.start('Go.')));
    }

    const both = await connections();
    await stack.worker.kill();
    let ofGateway = both;
    await eventually(async () => {
      const before = ofGateway;
      ofGateway = await connections();
      return ofGateway < both && ofGateway === before;
    });
    expect(ofGateway).toBeLessThan(30);
    expect(both - ofGateway).toBeLessThan(30);
  });
});
