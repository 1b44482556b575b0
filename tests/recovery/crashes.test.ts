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
import { appendNotices, atIntent, HeldCommand, lockSession, range, writersWait } from '../fixtures/faults.fixture.ts';
import { background } from '../jobs/jobs.fixture.ts';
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

  test.each([
    ['command', bash],
    ['job', background],
  ])(
    'a %s whose worker dies after its start has committed, but before the runner has it, runs once',
    async (_kind, call) => {
      stack.model.script(call('echo x >> tally'));
      stack.model.respond(() => says('Done.'));
      const session = await (await stack.tenant()).session();
      await atIntent(
        stack,
        () => session.send('Go.'),
        (commit) => worker.kill().then(commit),
      );
      await stack.expireLeases(worker);
      await worker.start();

      await session.ended();
      expect(await session.events('tool.started')).toHaveLength(2);
      expect(await session.results()).toMatchObject([{ outcome: 'ran', isError: false }]);
      await eventually(async () => (await session.file('tally')) === 'x\n');
      const resting = "SELECT FROM sessions WHERE id = $1 AND status = 'idle' AND running_jobs = 0 AND due_at IS NULL";
      await eventually(async () => (await stack.sql(resting, [session.id])).length > 0);
    },
  );

  test('a command whose worker and runner both die has an unknown outcome, and is not repeated', async () => {
    const command = await HeldCommand.start(stack, await stack.tenant());
    await Promise.all([worker.kill(), stack.runner.kill()]);
    await stack.expireLeases(worker);
    await Promise.all([worker.start(), stack.runner.start()]);

    expect((await command.session.ended()).outcome).toBe('completed');
    expect(await command.session.results()).toEqual([UNKNOWN]);
    expect(command).toMatchObject({ runs: 1, running: false });
  });

  /** Wakes the paused worker during its successor's request, and stops it, so that it has written all that it ever would. */
  async function expectTakeover(session, meanwhile) {
    const gate = hold();
    stack.model.script([gate, says('Done.')]);
    const paused = worker;
    let log;
    try {
      worker = await stack.add('worker');
      await meanwhile?.();
      await gate.reached;
      log = await session.events();
    } finally {
      paused.signal('SIGCONT');
    }
    expect(await paused.stop()).toBe(0);
    const afterWaking = await session.events();
    gate.release();

    expect((await session.ended()).outcome).toBe('completed');
    expect(afterWaking).toEqual(log);
    expect(stack.model.requests).toHaveLength(2);
  }

  test('a paused worker loses its session and its running command to another, and writes nothing when woken', async () => {
    const command = await HeldCommand.start(stack, await stack.tenant());
    const { session } = command;
    worker.signal('SIGSTOP');
    await expectTakeover(session, async () => {
      const followed = 'SELECT FROM waiting_commands WHERE session_id = $1 AND worker_id = $2';
      await eventually(async () => (await stack.sql(followed, [session.id, worker.workerId])).length > 0);
      expect(command.running).toBe(true);
      command.finish();
    });
    expect(await session.results()).toEqual([FINISHED]);
    expect(command).toMatchObject({ runs: 1, running: false });
  });

  /** Pauses the worker while `cause` has it wait for the session's row lock, and then lets it have that lock. */
  async function pauseWithLock(session, cause) {
    const unlock = await lockSession(stack, session);
    cause();
    await writersWait(stack, 1);
    worker.signal('SIGSTOP');
    await unlock();
  }

  test("a worker that is paused with the session's row lock and a command's result is taken over in the same way", async () => {
    const command = await HeldCommand.start(stack, await stack.tenant());
    await pauseWithLock(command.session, () => command.finish());
    await expectTakeover(command.session);
    expect(await command.session.results()).toEqual([FINISHED]);
    expect(command).toMatchObject({ runs: 1, running: false });
  });

  test('so is one that is paused with that lock in the middle of a long reply from Postgres', async () => {
    const gate = hold();
    stack.model.script([gate, says('Never recorded.')]);
    const session = await (await stack.tenant()).start('Go.');
    await gate.reached;
    await appendNotices(stack, session, 400, 40_000);
    await pauseWithLock(session, () => gate.release());
    await expectTakeover(session);
    expect(await session.events('agent.message')).toMatchObject([{ content: [{ text: 'Done.' }] }]);
  });

  test("a session that stays locked past its lease keeps its command, and holds up no other session's", async () => {
    const bystander = await HeldCommand.start(stack, await stack.tenant());
    const locked = await HeldCommand.start(stack, await stack.tenant());
    const unlock = await lockSession(stack, locked.session);
    // On a slow machine, the command may have given its lease back before it was locked.
    const held = 'SELECT FROM sessions WHERE id = $1 AND lease_until > now()';
    await eventually(async () => (await stack.sql(held, [locked.session.id])).length === 0);
    bystander.finish();
    await bystander.session.ended();
    const { running } = locked;
    await unlock();
    locked.finish();
    await locked.session.ended();

    expect(running).toBe(true);
    expect(await bystander.session.results()).toEqual([FINISHED]);
    expect(await locked.session.results()).toEqual([FINISHED]);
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

  test.concurrent("with the default lease, a turn whose worker is killed in a command ends within 15 s, with the result of the command's one run", () =>
    withStack({ queue: 'redis' }, async (stack) => {
      const command = await HeldCommand.start(stack, await stack.tenant());
      await stack.add('worker');
      const killedAt = Date.now();
      await stack.worker.kill();
      command.finish();

      const ended = await command.session.ended();
      expect(ended.outcome).toBe('completed');
      expect(Date.parse(ended.processed_at) - killedAt).toBeLessThan(15_000);
      expect(await command.session.results()).toEqual([FINISHED]);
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
      const readiness = () => Promise.all(stack.servers.map(async ({ url }) => (await fetch(`${url}/readyz`)).status));
      // The runner needs no database.
      expect(await readiness()).toEqual([503, 503, 200]);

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
      expect(await readiness()).toEqual([200, 200, 200]);
    }).finally(() => postgres.stop());
  });
});

describe('on SIGTERM', () => {
  const stack = useStack();

  test('a worker leaves commands running, cuts a request that takes too long, and hands every session on at once', async () => {
    const settings = { PADDOCK_WORKER_POOL: 'draining', PADDOCK_LEASE_SECONDS: '600', PADDOCK_DRAIN_SECONDS: '1' };
    const { worker } = await stack.addPool('draining', settings);
    const tenant = await stack.tenant({ quotas: { pool: 'draining' } });
    const endless = await HeldCommand.start(stack, tenant);
    const gate = hold();
    stack.model.script([gate, says('Too late.')]);
    const thinking = await tenant.start('Go.');
    await gate.reached;
    const quick = await HeldCommand.start(stack, tenant);
    const stopped = worker.stop();
    await eventually(() => worker.output.includes('is stopping'));
    quick.finish();
    expect(await stopped).toBe(0);
    expect(endless.running).toBe(true);
    expect(stack.model.requests).toHaveLength(3);

    await worker.start();
    endless.finish();
    await Promise.all([quick.session.ended(), endless.session.ended(), thinking.ended()]);
    expect(await quick.session.results()).toEqual([FINISHED]);
    expect(await endless.session.results()).toEqual([FINISHED]);
    expect([quick.runs, endless.runs]).toEqual([1, 1]);
    expect(await thinking.events('agent.message')).toMatchObject([{ content: [{ text: 'Done.' }] }]);
  });
});
