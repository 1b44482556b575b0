// What releases have stored since 0.2.0. No runner has these sessions' files, so each comes from its checkpoint.
import { execFileSync } from 'node:child_process';
import { bash, eventually, Http, TestSession } from '#testing';
import { post, signed } from '../deployments/deployments.fixture.ts';
import { bytesOf } from '../files/files.fixture.ts';
import { useSites } from '../network/network.fixture.ts';
import { linesOf, SECRET } from '../requests/requests.fixture.ts';
import { claimWork } from '../self-hosted/work.fixture.ts';
import { askedIn, fork, lastResult, rewind, turnOf } from '../undo/undo.fixture.ts';

/** @param restored Gives the release's stack and data, once they are there. */
export function testSince020(restored) {
  const site = useSites();
  let stack, http, known;
  beforeAll(() => void ({ stack, http, known } = restored()));
  const session = (id) => new TestSession(http, id);
  const newSession = async (body) => session((await http.call('createSession', { body })).id);

  async function run(resumed, command) {
    await turnOf(stack, resumed, 'Go on.', bash(command));
    return lastResult(resumed);
  }

  /** The session's version of its file, and the messages that the model still has. */
  const stateOf = async (resumed) => [await run(resumed, 'cat version'), askedIn(stack.model.requests.at(-1))];

  test('a workspace is restored whole, and a fork has its own', async () => {
    const { edited } = known;
    for (const id of [edited.session, edited.fork])
      expect(await run(session(id), edited.describe)).toBe(edited.described);
    expect(await stateOf(session(edited.session))).toEqual(['two', ['ask one', 'ask two']]);
    expect(await stateOf(session(edited.fork))).toEqual(['one', ['ask one']]);
    expect(await session(edited.session).events('notice')).toEqual([]);
  });

  test('an old rewind is undone, and old turns are forked and rewound to', async () => {
    const edited = session(known.edited.session);
    const [, second] = known.edited.turns;
    await rewind(edited, { rewind_id: known.edited.rewind });
    expect(await stateOf(edited)).toEqual(['three', ['ask one', 'ask two', 'ask three']]);
    expect(await stateOf(await fork(edited, { turn_id: second }))).toEqual(['two', ['ask one', 'ask two']]);
    await rewind(edited, { turn_id: second });
    expect(await stateOf(edited)).toEqual(['one', ['ask one']]);
  });

  test('a clone with its submodule is sound, and a change to the system is in its checkpoint', async () => {
    const check = 'git fsck --no-progress; git status -s; git log --format=%s; cat lib/name';
    expect(await run(session(known.sessions.cloned), check)).toBe('Add lib\nWrite AGENTS.md\nlib');
    const params = { id: known.sessions.changedSystem, checkpoint: 'latest' };
    const input = await bytesOf(http.fetch('downloadCheckpoint', { params, query: { only: 'system' } }));
    expect(execFileSync('tar', ['-xO', '--wildcards', '*etc/shop.conf'], { input }).toString()).toBe('setting\n');
  });

  test('a prepared environment is not set up again, for its session or for a new one', async () => {
    const { environment: id, printed } = known.prepared;
    const print = async (resumed) => `${await run(resumed, 'cat stamp; echo $SHOP')}\n`;
    expect(await print(session(known.prepared.session))).toBe(printed);

    // A build's key depends on the runner's packages and the model's port. The old build gets the key of a new one.
    const [old] = (await http.call('listBuilds', { params: { id } })).data;
    expect(await print(await newSession({ environment_id: id }))).not.toBe(printed);
    const [fresh] = (await http.call('listBuilds', { params: { id } })).data;
    await http.call('discardBuild', { params: { id, build: fresh.id } });
    await stack.sql('UPDATE builds SET key = (SELECT key FROM builds WHERE id = $2) WHERE id = $1', [old.id, fresh.id]);
    expect(await print(await newSession({ environment_id: id }))).toBe(printed);
  });

  test('the question is answered', async () => {
    const asked = session(known.question.session);
    await http.call('answerQuestion', { params: known.question, body: { choices: ['Staging'] } });
    expect(await asked.ended()).toMatchObject({ outcome: 'completed' });
    expect(await lastResult(asked)).toBe('The user chose: Staging');
  });

  test('the held request is allowed, and passes with its secret when it comes again', async () => {
    const { host, approval, command } = known.held;
    const [address, port] = host.split(':');
    const api = await site(undefined, { address, port: Number(port) });
    const body = { quotas: { private_hosts: [host] } };
    await stack.operator.call('updateTenant', { params: { id: known.tenant }, body });
    const holding = session(known.held.session);
    await holding.decide({ id: approval }, 'allow');
    expect(await run(holding, command)).toMatch(/^hello\n/);
    expect([linesOf(api), api.seen[0].headers.authorization]).toEqual([['POST /orders ship'], `Bearer ${SECRET}`]);
  });

  test('a self-hosted worker takes the waiting call with its old key', async () => {
    const worker = await claimWork(known.work.environment, new Http(http.url, known.work.key));
    await eventually(async () => (await worker.calls()).length > 0);
    const [call] = await worker.calls();
    await worker.token.call('sendEvents', worker.result(call.id, 'Linux'));
    const hosted = session(known.work.session);
    expect(await hosted.ended()).toMatchObject({ outcome: 'completed' });
    expect([call.input.command, await lastResult(hosted)]).toEqual(['uname', 'Linux']);
  });

  test('the session token drives its session, and no other', async () => {
    const page = new Http(http.url, known.user.token);
    await turnOf(stack, new TestSession(page, known.user.session), 'Hello again.');
    expect(JSON.stringify(stack.model.requests.at(-1).messages)).toContain('Hello from a page.');
    expect(await page.refusal('getSession', { params: { id: known.edited.session } })).toMatchObject({ status: 404 });
  });

  test('the deployment fires on its schedule and its trigger, which knows its old delivery', async () => {
    const { id, path, secret } = known.deployment;
    const deliver = (key) => post(http.url + path, 'Disk full', signed(secret, 'Disk full', key));
    expect(await deliver('first')).toMatchObject({ status: 'duplicate' });
    expect(await deliver('second')).toMatchObject({ status: 'started' });
    await stack.sql('UPDATE deployments SET next_run_at = now() WHERE id = $1', [id]);
    const runs = async () => (await http.call('listDeploymentRuns')).data;
    await eventually(async () => (await runs()).length === 3);
    for (const { session_id } of await runs())
      expect(await session(session_id).ended()).toMatchObject({ outcome: 'completed' });
  });

  test('the command that ran when its runner died is not run again', async () => {
    const running = new TestSession(new Http(http.url, known.underWay.key), known.underWay.running);
    await running.next('agent.tool_result');
    expect(await running.results()).toMatchObject([{ outcome: 'unknown' }]);
  });
}
