import { jest } from '@jest/globals';
import {
  bash,
  calls,
  createDatabaseOn,
  eventually,
  hold,
  message,
  says,
  sseFrames,
  Stack,
  startPostgres,
} from '#testing';
import { appendNotices, HeldCommand, lockSession, range, writersWait } from '../fixtures/faults.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

// Most of these start several processes, one after another.
jest.setTimeout(120_000);

const UNKNOWN = { outcome: 'unknown', isError: true, text: expect.stringContaining('outcome unknown') };
const FINISHED = { outcome: 'ran', isError: false, text: expect.stringMatching(/^finished\n/) };

describe('with a short lease', () => {
  const stack = useStack({ settings: { PADDOCK_LEASE_SECONDS: '3' } });
  /** The only worker that runs. After a takeover, the successor serves the next test. */
  let worker;
  beforeAll(() => {
    worker = stack.worker;
  });

  test('an approval survives the death of every process: two answers run its call once, and a late answer is refused', async () => {
    stack.model.respond(({ messages }) => (messages.length === 1 ? bash('echo x >> tally') : says('Done.')));
    const policy = { default: 'allow', rules: [], approvals: { expire_after_seconds: 2 } };
    const [patient, hasty] = await Promise.all([stack.tenant(), stack.tenant({ policy })]);
    const kept = await patient.startAsking('Go.');
    const approval = await kept.approval();
    const lapsed = await hasty.startAsking('Go.');
    const late = await lapsed.approval();
    expect(await stack.sql('SELECT id FROM sessions WHERE lease_owner IS NOT NULL')).toEqual([]);
    await Promise.all([stack.gateway.kill(), worker.kill()]);

    await stack.gateway.start();
    await eventually(() => Date.now() > Date.parse(late.expires_at));
    const refusal = await hasty.http.refusal('decideApproval', { params: late, body: { decision: 'allow' } });
    expect(refusal).toMatchObject({ status: 409, message: expect.stringContaining('expired') });
    const answers = await Promise.all([kept.decide(approval, 'allow'), kept.decide(approval, 'allow')]);
    expect(answers.map(({ status }) => status)).toEqual(['allowed', 'allowed']);

    await worker.start();
    await Promise.all([kept.ended(), lapsed.ended()]);
    expect(await kept.file('tally')).toBe('x\n');
    expect(await kept.events('user.tool_confirmation')).toHaveLength(1);
    expect(await lapsed.results()).toMatchObject([{ outcome: 'expired' }]);
    expect(await lapsed.file('tally')).toBeNull();
  });

  test('a model request that dies with its worker is discarded and made again', async () => {
    const gate = hold();
    stack.model.script([says('Half a thou'), gate], says('Whole.'));
    const session = await (await stack.tenant()).start('Go.');
    await gate.reached;
    await worker.kill();
    await stack.expireLeases(worker);
    await worker.start();

    expect((await session.ended()).outcome).toBe('completed');
    expect(await session.events('agent.message')).toMatchObject([{ content: [{ text: 'Whole.' }] }]);
    const ends = await session.events('span.model_request_end');
    expect(ends.map(({ paddock }) => paddock.discarded)).toEqual([true, false]);
    expect(stack.model.requests[1].messages).toEqual(stack.model.requests[0].messages);
  });

  test('after a crash a read runs again, and a call that had not started runs once', async () => {
    const gate = hold();
    stack.model.script(
      bash('echo needle > note'),
      [gate, calls('read', { file_path: 'note' }), bash('echo x >> tally')],
      says('Done.'),
    );
    const session = await (await stack.tenant()).start('Go.');
    await gate.reached;
    // A read is over too soon to be caught, so the insert of its result is made to wait for ever.
    await stack.sql(`CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
      CREATE TRIGGER hang BEFORE INSERT ON events FOR EACH ROW
      WHEN (NEW.type = 'agent.tool_result') EXECUTE FUNCTION hang()`);
    gate.release();
    const hanging = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    await eventually(async () => (await stack.sql(`SELECT ${hanging}`)).length > 0);
    await worker.kill();
    await stack.sql(`SELECT pg_terminate_backend(pid) ${hanging}; DROP FUNCTION hang CASCADE`);
    await stack.expireLeases(worker);
    await worker.start();

    await session.ended();
    const [, read, append] = await session.events('agent.tool_use');
    const started = (await session.events('tool.started')).map(({ tool_use_id }) => tool_use_id);
    expect(started.slice(1)).toEqual([read.id, read.id, append.id]);
    expect((await session.results()).slice(1)).toMatchObject([
      { outcome: 'ran', text: expect.stringContaining('needle') },
      { outcome: 'ran' },
    ]);
    expect(await session.file('tally')).toBe('x\n');
  });

  /** Wakes the paused worker during its successor's step, and stops it, so that it has written all that it ever would. */
  async function expectTakeover(command) {
    const gate = hold();
    stack.model.script([gate, says('Done.')]);
    const paused = worker;
    let log;
    try {
      worker = await stack.add('worker');
      await gate.reached;
      expect(command.running).toBe(false);
      log = await command.session.events();
    } finally {
      paused.signal('SIGCONT');
    }
    expect(await paused.stop()).toBe(0);
    const afterWaking = await command.session.events();
    gate.release();

    expect((await command.session.ended()).outcome).toBe('completed');
    expect(afterWaking).toEqual(log);
    expect(await command.session.results()).toEqual([UNKNOWN]);
    expect(command.runs).toBe(1);
    expect(stack.model.requests).toHaveLength(2);
  }

  test('a paused worker loses its command to the watchdog and its session to another, and writes nothing when woken', async () => {
    const command = await HeldCommand.start(stack, await stack.tenant());
    worker.signal('SIGSTOP');
    await expectTakeover(command);
  });

  test.each([
    ['idle', 0],
    ['in the middle of a long reply from Postgres', 400],
  ])(
    "a worker that is paused with the session's row lock, %s, is taken over in the same way",
    async (_state, notices) => {
      const command = await HeldCommand.start(stack, await stack.tenant());
      await appendNotices(stack, command.session, notices, 40_000);
      const unlock = await lockSession(stack, command.session);
      command.finish();
      await writersWait(stack, 1);
      worker.signal('SIGSTOP');
      await unlock();
      await expectTakeover(command);
    },
  );

  test("a session that stays locked past its lease loses its own command, and no other session's", async () => {
    const bystander = await HeldCommand.start(stack, await stack.tenant());
    const locked = await HeldCommand.start(stack, await stack.tenant());
    const unlock = await lockSession(stack, locked.session);
    const expired = 'SELECT FROM sessions WHERE id = $1 AND lease_until < now()';
    await eventually(async () => (await stack.sql(expired, [locked.session.id])).length > 0);
    const running = { locked: locked.running, bystander: bystander.running };
    await unlock();
    bystander.finish();
    await Promise.all([locked.session.ended(), bystander.session.ended()]);

    expect(running).toEqual({ locked: false, bystander: true });
    expect(await bystander.session.results()).toEqual([FINISHED]);
    expect(await locked.session.results()).toMatchObject([{ outcome: 'unknown' }]);
    expect(locked.runs).toBe(1);
  });

  test('a worker that dies after it has taken a queue message, but before it has the lease, does not delay the session', async () => {
    stack.model.respond(() => says('Done.'));
    const session = await (await stack.tenant()).session();
    worker.signal('SIGSTOP');
    await session.send('Go.');
    const unlock = await lockSession(stack, session);
    worker.signal('SIGCONT');
    await writersWait(stack, 1);
    await worker.kill();
    // The queue would deliver the message again once its lock has expired, so the lock is made to last.
    const kept =
      "UPDATE bullmq.job SET locked_until_ms = locked_until_ms + 3600000 WHERE state = 'active' RETURNING id";
    expect(await stack.sql(kept)).not.toEqual([]);
    await unlock();
    await worker.start();
    expect((await session.ended()).outcome).toBe('completed');
  });
});

// These two spend most of their time waiting, so they run at the same time, each on a stack of its own.
describe('with real waits', () => {
  async function withStack(options, use) {
    const stack = await Stack.start(options);
    try {
      await use(stack);
      expect([...stack.model.rejections, ...stack.servers.flatMap(({ errors }) => errors)]).toEqual([]);
    } finally {
      await stack.close();
    }
  }

  test.concurrent('with the default lease, a turn whose worker is killed in a command ends within 15 s, and the command is not repeated', () =>
    withStack({ queue: 'redis' }, async (stack) => {
      const command = await HeldCommand.start(stack, await stack.tenant());
      await stack.add('worker');
      const killedAt = Date.now();
      await stack.worker.kill();

      const ended = await command.session.ended();
      expect(ended.outcome).toBe('completed');
      expect(Date.parse(ended.processed_at) - killedAt).toBeLessThan(15_000);
      expect(await command.session.results()).toEqual([UNKNOWN]);
      expect(command).toMatchObject({ runs: 1, running: false });
      await command.session.send('hi');
      expect((await command.session.ended()).outcome).toBe('completed');
    }));

  test.concurrent('while Postgres restarts requests get a 503, and then the same processes record the result once', async () => {
    const postgres = await startPostgres({ fsync: false });
    const database = await createDatabaseOn(postgres.url, { owner: 'plain' });
    await withStack({ database, settings: { PADDOCK_LEASE_SECONDS: '30' } }, async (stack) => {
      const tenant = await stack.tenant();
      const command = await HeldCommand.start(stack, tenant);
      const { session } = command;
      const stream = await tenant.http.fetch('streamEvents', { params: session.params, query: { extensions: true } });
      await postgres.stop();
      command.finish();
      await eventually(() => !command.running);

      const sent = { params: session.params, body: { events: [message('Lost?')] } };
      for (const refusal of [await tenant.http.refusal('sendEvents', sent), await tenant.http.refusal('listAgents')]) {
        expect(refusal).toMatchObject({ status: 503, code: 'unavailable' });
        expect(refusal.headers.get('x-should-retry')).toBe('true');
      }
      for (const server of stack.servers) expect((await fetch(`${server.url}/readyz`)).status).toBe(503);

      await postgres.start();
      for await (const { event } of sseFrames(stream)) if (event === 'turn.ended') break;
      expect((await session.ended()).outcome).toBe('completed');
      expect(await session.results()).toEqual([FINISHED]);
      await session.send('Again.');
      await session.ended();
      expect(await session.file('tally')).toBe('x\n');
      expect(await session.events('user.message')).toHaveLength(2);
      const seqs = (await session.events()).map(({ paddock }) => paddock.seq);
      expect(seqs).toEqual(range(1, seqs.length));
      for (const server of stack.servers) expect((await fetch(`${server.url}/readyz`)).status).toBe(200);
    }).finally(() => postgres.stop());
  });
});

describe('on SIGTERM', () => {
  const stack = useStack();

  test('a worker lets commands finish, stops those that take too long, and hands both sessions on at once', async () => {
    const settings = { PADDOCK_WORKER_POOL: 'draining', PADDOCK_LEASE_SECONDS: '600', PADDOCK_DRAIN_SECONDS: '3' };
    const worker = await stack.add('worker', settings);
    const tenant = await stack.tenant({ quotas: { pool: 'draining' } });
    const quick = await HeldCommand.start(stack, tenant);
    const endless = await HeldCommand.start(stack, tenant);
    const stopped = worker.stop();
    await eventually(() => worker.output.includes('is stopping'));
    quick.finish();
    expect(await stopped).toBe(0);
    expect(endless.running).toBe(false);
    expect(stack.model.requests).toHaveLength(2);

    await stack.operator.call('updateTenant', { params: { id: tenant.id }, body: { quotas: { pool: 'default' } } });
    await Promise.all([quick.session.ended(), endless.session.ended()]);
    expect(await quick.session.results()).toEqual([FINISHED]);
    expect(await endless.session.results()).toMatchObject([{ outcome: 'unknown' }]);
    expect([quick.runs, endless.runs]).toEqual([1, 1]);
  });
});
