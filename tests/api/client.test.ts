import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import WebSocket from 'ws';
import { createClient, PaddockError } from '#client';
import { bash, eventually, hold, message, says, TestSession } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const cleanups = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

const clientOf = ({ http }, url = http.url) => createClient({ url, apiKey: http.key });

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A load balancer in front of a gateway. A test can change its `target`, and make it drop the next reply that contains `loseReplyWith`. */
async function balancer(target) {
  const front = { target, loseReplyWith: null, lost: 0, url: '' };
  const server = createTcpServer((near) => {
    const far = connect(Number(new URL(front.target.url).port), '127.0.0.1');
    const cut = () => [near, far].forEach((socket) => socket.destroy());
    cleanups.push(cut);
    for (const socket of [near, far]) socket.on('error', cut).on('close', cut);
    near.pipe(far);
    far.on('data', (bytes) => {
      if (!front.loseReplyWith || !bytes.includes(front.loseReplyWith)) return void near.write(bytes);
      front.loseReplyWith = null;
      front.lost++;
      cut();
    });
  });
  front.url = await listen(server);
  return front;
}

/** Starts a server that gives these replies in turn, as a proxy might. The last reply repeats. */
async function stubServer(...replies) {
  const requests = [];
  const server = createServer((request, response) => {
    const [status, headers] = replies[requests.length] ?? replies.at(-1);
    requests.push({ headers: request.headers, at: performance.now() });
    response.writeHead(status, { 'content-type': 'application/json', connection: 'close', ...headers }).end('{}');
  });
  return { requests, url: await listen(server) };
}

function liveOf(client, options) {
  const live = client.live({ WebSocket, ...options });
  const states = [];
  live.onState(({ status }) => states.push(status));
  cleanups.push(() => live.close());
  return { live, states };
}

function follow(live, sessionId) {
  const seen = { events: [], deltas: [], errors: [] };
  const stop = live.session(sessionId, {
    onEvent: (event) => seen.events.push(event),
    onDelta: (delta) => seen.deltas.push(delta),
    onError: (error) => seen.errors.push(error),
  });
  return { ...seen, stop, until: (type) => eventually(() => seen.events.some((event) => event.type === type)) };
}

describe('REST', () => {
  test('a run is made, listed across pages and its file downloaded', async () => {
    const paddock = clientOf(await stack.tenant());
    stack.model.script(bash(String.raw`printf '\0\377' > 'a b&c'`), says('Written.'));
    const run = await paddock.createRun({ goal: 'Write it.', wait: true });
    expect(run).toMatchObject({ status: 'completed', text: 'Written.' });

    const types = [];
    const query = { limit: 1, types: ['agent.tool_use', 'agent.tool_result', 'agent.message'] };
    for await (const { type } of paddock.all.listEvents(run.session_id, query)) types.push(type);
    expect(types).toEqual(query.types);

    const file = await paddock.raw.readWorkspace(run.session_id, { path: 'a b&c' });
    expect([...new Uint8Array(await file.arrayBuffer())]).toEqual([0, 255]);
  });

  test('an error carries its status, code, details and request id', async () => {
    const paddock = clientOf(await stack.tenant());
    const error = await paddock.getSession('a/b?c').catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PaddockError);
    expect(error).toMatchObject({
      status: 404,
      code: 'not_found',
      message: expect.stringContaining('"a/b?c"'),
      details: { error_code: 'not_found' },
      requestId: expect.stringMatching(/^req_/),
    });
    await expect(paddock.deleteSession('..')).rejects.toMatchObject({ code: 'invalid_request', status: null });
  });

  test('a POST whose reply is lost takes effect once', async () => {
    const front = await balancer(stack.gateway);
    const paddock = clientOf(await stack.tenant(), front.url);
    front.loseReplyWith = 'sesn_';
    const { id } = await paddock.createSession();
    expect(front.lost).toBe(1);
    expect((await paddock.listSessions()).data.map((session) => session.id)).toEqual([id]);
  });

  test.each([
    ['an error with x-should-retry: true is retried, a bounded number of times', 'createSession', 500, 'true', 3],
    ['an error with x-should-retry: false is final', 'createSession', 503, 'false', 1],
    ["a proxy's 502 is retried", 'createSession', 502, undefined, 3],
    ["a proxy's 502 is final for a DELETE, which may have happened", 'deleteSession', 502, undefined, 1],
  ])('%s', async (_title, method, status, advice, tries) => {
    const { url, requests } = await stubServer([status, advice && { 'x-should-retry': advice }]);
    await expect(createClient({ url })[method]('x')).rejects.toMatchObject({ status, code: 'unexpected_reply' });
    expect(requests).toHaveLength(tries);
    expect(new Set(requests.map(({ headers }) => headers['idempotency-key'])).size).toBe(1);
  });

  test('Retry-After is waited for, unless it is too long, and each try asks for its headers anew', async () => {
    const { url, requests } = await stubServer([429, { 'retry-after': '1' }], [429, { 'retry-after': '3600' }]);
    const paddock = createClient({ url, headers: () => ({ 'x-try': String(requests.length) }) });
    await expect(paddock.identity()).rejects.toMatchObject({ status: 429 });
    expect(requests.map(({ headers }) => [headers['x-try'], headers['x-api-key']])).toEqual([
      ['0', undefined],
      ['1', undefined],
    ]);
    expect(requests[1].at - requests[0].at).toBeGreaterThan(900);
  });

  test('the key does not follow a redirect', async () => {
    const elsewhere = await stubServer([200]);
    const { url } = await stubServer([307, { location: elsewhere.url }]);
    await expect(createClient({ url, apiKey: 'dummy' }).identity()).rejects.toThrow(`a redirect to ${elsewhere.url}`);
    expect(elsewhere.requests).toEqual([]);
  });
});

describe('live', () => {
  let secondGateway;
  beforeAll(async () => {
    secondGateway = await stack.add('gateway');
  });

  test('a gateway that freezes with its sockets open is left for another', async () => {
    const tenant = await stack.tenant();
    const front = await balancer(secondGateway);
    const { live } = liveOf(clientOf(tenant, front.url), { heartbeatMs: 500 });
    stack.model.script(says('Hello.'));
    const session = await tenant.session();
    const seen = follow(live, session.id);
    await eventually(() => live.state.status === 'open');

    secondGateway.signal('SIGSTOP');
    cleanups.push(() => secondGateway.signal('SIGCONT'));
    front.target = stack.gateway;
    await session.send('Go.');
    await seen.until('turn.ended');
    expect(seen.events.map(({ paddock }) => paddock.seq)).toEqual(seen.events.map((_event, index) => index + 1));
  });

  test('when its gateway is killed in mid-turn, a client resumes on another and gets each event once, in order', async () => {
    const tenant = await stack.tenant();
    const front = await balancer(secondGateway);
    const { live, states } = liveOf(clientOf(tenant, front.url));
    const gate = hold();
    stack.model.script([says('First half, '), gate, says('second half.'), bash('echo ran')], says('Done.'));
    const session = await tenant.session({ agent: await tenant.agent() });
    const seen = follow(live, session.id);
    const snapshots = [];
    live.channel('sessions', { onSnapshot: (items) => snapshots.push(items), onChange() {}, onError() {} });

    await live.send(session.id, [message('Go.')]);
    await eventually(() => seen.deltas.length > 0);
    await secondGateway.kill();
    gate.release();
    await session.next('agent.tool_result');
    front.target = stack.gateway;

    await seen.until('session.status_idle');
    const log = await session.events();
    expect(seen.events.map(({ id }) => id)).toEqual(log.map(({ id }) => id));
    expect(seen.errors).toEqual([]);
    expect(states.filter((status, index) => status !== states[index - 1])).toEqual(['open', 'reconnecting', 'open']);
    await eventually(() => snapshots.length === 2);
    expect(snapshots[1][0].paddock.last_seq).toBeGreaterThan(snapshots[0][0].paddock.last_seq);
  });

  test('a send and a decision whose answers are lost take effect once', async () => {
    const tenant = await stack.tenant({ policy: 'strict' });
    const front = await balancer(stack.gateway);
    const { live } = liveOf(clientOf(tenant, front.url));
    stack.model.script(bash('echo x >> tally'), says('Done.'));
    const session = await tenant.session();

    front.loseReplyWith = 'user.message';
    const [accepted] = await live.send(session.id, [message('Once.')]);
    const { id } = await session.approval();
    front.loseReplyWith = 'allowed';
    expect(await live.decide(id, { decision: 'allow' })).toMatchObject({ status: 'allowed' });

    await session.ended();
    expect(front.lost).toBe(2);
    expect((await session.events('user.message')).map((event) => event.id)).toEqual([accepted.id]);
    expect(await session.file('tally')).toBe('x\n');
  });

  test('revoking the key ends the connection for good', async () => {
    const tenant = await stack.tenant();
    const viewer = await tenant.withRole('viewer');
    const { live, states } = liveOf(clientOf({ http: viewer }));
    const seen = follow(live, (await tenant.session()).id);
    await eventually(() => live.state.status === 'open');

    await tenant.http.call('deleteApiKey', { params: { id: viewer.id } });
    await eventually(() => seen.errors.length > 0);
    expect(seen.errors).toMatchObject([{ code: 'unauthenticated' }]);
    expect(states).toEqual(['open', 'closed']);
    await expect(live.send('sesn_x', [message('Late.')])).rejects.toMatchObject({ code: 'unauthenticated' });

    const again = liveOf(clientOf({ http: viewer }));
    await eventually(() => again.states.length > 0);
    expect(again.live.state).toMatchObject({ status: 'closed', error: { status: 401 } });
  });

  test('a subscription that is refused, stopped or deleted leaves the others alone', async () => {
    const tenant = await stack.tenant();
    const paddock = clientOf(tenant);
    const { live, states } = liveOf(paddock);
    stack.model.script(says('Hello.'));
    const session = new TestSession(tenant.http, (await paddock.createSession()).id);
    const [missing, stopped, kept] = ['sesn_none', session.id, session.id].map((id) => follow(live, id));
    await eventually(() => missing.errors.length > 0);
    stopped.stop();

    await session.send('Go.');
    await kept.until('turn.ended');
    await paddock.deleteSession(session.id);
    await kept.until('session.deleted');
    expect(missing.errors).toMatchObject([{ code: 'not_found', status: 404 }]);
    expect(stopped.events).toEqual([]);
    expect(states).toEqual(['open']);
  });
});
