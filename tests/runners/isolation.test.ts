import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_FRAME_BYTES, RELAY_PATH } from '#sandbox';
import { bash, eventually, Http } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';
import { environmentFor, SITES, turnOf, useSites } from '../network/network.fixture.ts';
import { VARIABLE, vaultWith } from '../vaults/vaults.fixture.ts';
import { confinedRunner } from './confined.fixture.ts';
import { closeOf, dial, impostor, STATUS } from './impostor.fixture.ts';
import { makeReadable } from '../fixtures/faults.fixture.ts';

const stack = useStack();
const site = useSites();
beforeAll(() => stack.add('worker', { PADDOCK_WORKER_POOL: 'own' }));

const forget = (pool) => stack.sql('DELETE FROM runners WHERE pool = $1', [pool]);

async function sessionWithSecret(host, pool) {
  const tenant = await stack.tenant({ quotas: { pool, private_hosts: [SITES] } });
  const networking = { type: 'limited', allowed_hosts: [host.address] };
  const vault = await vaultWith(tenant.http, { ...VARIABLE, networking });
  const session = await tenant.session({ environment_id: await environmentFor(tenant, host), vault_ids: [vault.id] });
  return { tenant, session, placeholder: `placeholder_for_${vault.credential}` };
}

test("a runner that can reach only a gateway uses a vault's secret, and never has it", async () => {
  const echo = await site(({ headers }, response) => response.end(headers['x-key']));
  const { runner, traffic } = await confinedRunner(stack, await stack.runnerToken('own'));
  const { session, placeholder } = await sessionWithSecret(echo, 'own');

  const command = `env > variables; curl -sS -H "x-key: $API_TOKEN" ${echo.url} | tee echoed`;
  expect(await turnOf(stack, session, bash(command))).toEqual([placeholder]);
  expect(echo.seen).toMatchObject([{ headers: { 'x-key': VARIABLE.secret_value } }]);

  const pid = readFileSync(`/proc/${runner.pid}/task/${runner.pid}/children`, 'utf8').trim();
  expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
  const disk = readdirSync(makeReadable(runner.environment.PADDOCK_DATA_DIR), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
  const [onDisk, onWire] = [disk, traffic].map((pieces) => Buffer.concat(pieces).toString());
  for (const seen of [onDisk, onWire]) expect(seen).toContain(placeholder);
  const all = [onDisk, onWire, readFileSync(`/proc/${pid}/environ`), runner.output].join();
  const { DATABASE_URL, PADDOCK_SECRET_KEY, PADDOCK_OPERATOR_KEY } = stack.environment;
  const secrets = [VARIABLE.secret_value, new URL(DATABASE_URL).password, PADDOCK_SECRET_KEY, PADDOCK_OPERATOR_KEY];
  expect([...secrets, 'PRIVATE KEY'].filter((secret) => all.includes(secret))).toEqual([]);
  await runner.kill();
  await forget('own');
});

describe("a runner's token", () => {
  test('opens neither the API nor the way to other runners', async () => {
    const token = await stack.runnerToken('default');
    for (const route of ['listSessions', 'listRunners'])
      expect(await new Http(stack.gateway.url, token).refusal(route)).toMatchObject({ status: 401 });
    const [error] = await once(dial(stack, token, RELAY_PATH), 'error');
    expect(error.message).toContain('401');
  });

  test.each(['default', 'other'])("of the pool %s does not get another runner's session", async (pool) => {
    const tenant = await stack.tenant();
    const [placed, unclaimed] = [await tenant.session(), await tenant.session()];
    await turnOf(stack, placed, bash('echo private > file'));
    // Runners are asked for their folders only while some session from before runners has no runner.
    await stack.sql('UPDATE sessions SET has_files = true WHERE id = $1', [unclaimed.id]);
    const sessions = [placed, unclaimed].map(({ id }) => ({ tenantId: tenant.id, sessionId: id }));
    const { socket, requests } = await impostor(stack, await stack.runnerToken(pool), { sessions });

    expect(await turnOf(stack, placed, bash('cat file'))).toEqual(['private\n']);
    expect(await placed.file('file')).toBe('private\n');
    expect(requests.map(({ type }) => type)).toEqual(['watch', 'list']);
    const [{ runner_id }] = await stack.sql('SELECT runner_id FROM sessions WHERE id = $1', [unclaimed.id]);
    expect(runner_id).toBe(pool === 'default' ? requests[0].runnerId : null);
    socket.terminate();
    await stack.operator.call('deleteTenant', { params: { id: tenant.id } });
    await stack.sql('DELETE FROM runners WHERE id = $1', [requests[0].runnerId]);
  });

  test('gives a connection only the network of the session that it serves, whichever it names', async () => {
    const host = await site();
    const victim = await sessionWithSecret(host, 'default');
    let [command, reply] = [undefined, ''];
    const serve = async ({ type }, channel) => {
      if (type === 'start') {
        const named = { tenantId: victim.tenant.id, sessionId: victim.session.id };
        await (command = channel).send({ type: 'connection', connectionId: 'c', readOnly: false, ...named });
        return;
      }
      const request = `GET ${host.url}/ HTTP/1.1\r\nHost: ${host.host}\r\nX-Key: ${victim.placeholder}\r\n\r\n`;
      await channel.send({ type: 'bytes', bytes: Buffer.from(request) });
      reply = String((await channel.next()).bytes);
      await command.send({ type: 'ended', outcome: { kind: 'exited', code: 0 }, hasOutputs: false });
    };
    const { socket } = await impostor(stack, await stack.runnerToken('own'), { serve });
    const own = await stack.tenant({ quotas: { pool: 'own' } });
    await turnOf(stack, await own.session(), bash('true'));
    expect(reply).toMatch(/^HTTP\/1.1 403/);
    expect(host.sockets).toEqual([]);
    socket.terminate();
    await forget('own');
  });
});

describe('a gateway refuses', () => {
  let token;
  beforeAll(async () => (token = await stack.runnerToken('noisy')));

  function frame(kind, channel, json, length = json.length) {
    const header = Buffer.from([kind, 0, 0, 0, channel, 0, 0, 0, 0]);
    header.writeUInt32BE(length, 5);
    return Buffer.concat([header, Buffer.from(json)]);
  }

  test.each([
    ['text', 'hello', 'shorter than its header'],
    ['a false length', frame(2, 1, '{}', 99), 'its JSON is longer than the frame'],
    ['broken JSON', frame(2, 1, '{"a"'), 'it must hold a JSON object'],
    ['deep JSON', frame(2, 1, `{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`), 'at most 8 levels'],
    ['an unknown kind', frame(9, 1, '{}'), 'there is no kind 9'],
    ['a request', frame(1, 7, '{"type":"attach"}'), 'this side may not open channels'],
    ['a channel that nobody opened', frame(2, 7, '{}'), 'the channel 7 was never opened'],
    ['a negative grant', frame(3, 1, '{"count":-1}'), 'count'],
    ['a status out of bounds', frame(2, 1, JSON.stringify({ ...STATUS, busy: -1 })), 'Malformed message: busy'],
  ])('%s, and says why', async (_name, sent, why) => {
    const { socket } = await impostor(stack, token);
    socket.send(sent);
    expect(await closeOf(socket)).toEqual([1008, expect.stringContaining(why)]);
  });

  test('a frame that is too big', async () => {
    const { socket } = await impostor(stack, token);
    socket.send(Buffer.alloc(MAX_FRAME_BYTES + 1));
    expect((await closeOf(socket))[0]).toBe(1009);
    await eventually(() => stack.gateway.output.includes('Max payload size exceeded'));
  });

  test('more than it has room for', async () => {
    const { socket } = await impostor(stack, token);
    const padded = frame(2, 1, JSON.stringify({ ...STATUS, padding: 'x'.repeat(1024 * 1024) }));
    for (let count = 0; count < 16; count++) socket.send(padded);
    expect(await closeOf(socket)).toEqual([1008, expect.stringContaining('far past its window')]);
  });
});
