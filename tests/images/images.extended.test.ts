import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bash, calls, eventually, says, scratchDirectory } from '#testing';
import { delegate, scriptsByTask } from '../children/children.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { SITES, turnOf, useSites } from '../network/network.fixture.ts';
import { terminalIn } from '../terminals/terminals.fixture.ts';
import { allTraces } from '../vaults/vaults.fixture.ts';
import { LOGIN, PASSWORD, pushImage, startRegistry } from './registry.fixture.ts';

const stack = useStack();
const site = useSites();
let open;
let locked;

beforeAll(async () => {
  const storage = scratchDirectory();
  [open, locked] = await Promise.all([startRegistry(storage), startRegistry(storage, { hasPassword: true })]);
  pushImage(`${open.host}/team/app:1`, 'one', { format: 'v2s2' });
});
afterAll(() => [open, locked].forEach((registry) => registry?.stop()));

const folderOf = ({ id }) => join(stack.runner.environment.PADDOCK_DATA_DIR, 'sandboxes', id);
const imagesOf = (tenant) => join(folderOf(tenant), '.images');

async function tenantOn(image, quotas = {}) {
  const tenant = await stack.tenant({ quotas: { private_hosts: [open.host, locked.host, SITES], ...quotas } });
  const { id } = await tenant.http.call('createEnvironment', { body: { name: 'Image', paddock: { image } } });
  return {
    tenant,
    session: (fields = {}) => tenant.session({ environment_id: id, ...fields }),
    setImage: (name) => tenant.http.call('updateEnvironment', { params: { id }, body: { paddock: { image: name } } }),
  };
}

async function withLogin({ http }, login, host = '127.0.0.1') {
  const { id } = await http.call('createVault', { body: { display_name: 'Registry' } });
  const networking = { type: 'limited', allowed_hosts: [host] };
  const auth = { type: 'environment_variable', secret_name: 'PADDOCK_REGISTRY_LOGIN', secret_value: login, networking };
  await http.call('createCredential', { params: { id }, body: { auth } });
  return { vault_ids: [id] };
}

async function failureOf(session) {
  const asked = stack.model.requests.length;
  await session.send('Begin.');
  const { outcome, message } = await session.ended();
  expect([outcome, stack.model.requests.length]).toEqual(['failed', asked]);
  return message;
}

const greeting = async (session) => (await turnOf(stack, session, bash('greet')))[0];

test('commands, file tools, terminals and read-only turns run on the image', async () => {
  const { session: start } = await tenantOn(`${open.host}/team/app:1`);
  const session = await start();
  const [greeted, system, variables, read, , , grepped, globbed] = await turnOf(
    stack,
    session,
    bash('greet'),
    bash(
      'ls /bin/bash /usr/bin/perl /etc/deleted 2>&1 | grep -c "No such"; echo more >>/etc/edition; cat /etc/edition',
    ),
    bash('echo $HOME $https_proxy; git init -q repo && ls repo/.git/HEAD'),
    calls('read', { file_path: '/app/bin/greet' }),
    calls('write', { file_path: '/workspace/a.txt', content: 'old café\n' }),
    calls('edit', { file_path: '/workspace/a.txt', old_string: 'old', new_string: 'new' }),
    calls('grep', { pattern: 'new café' }),
    calls('glob', { pattern: '*.txt' }),
  );
  expect([greeted, system]).toEqual(['hello from one\n', '3\none\nmore\n']);
  expect(variables).toBe('/home/agent http://127.0.0.1:3128\nrepo/.git/HEAD\n');
  expect(read).toContain('$GREETING');
  expect([grepped, globbed]).toEqual([expect.stringContaining('a.txt'), expect.stringContaining('a.txt')]);
  expect(await session.file('a.txt')).toBe('new café\n');
  // Reading a file has left the container as it was.
  await turnOf(stack, session, bash('echo same >/dev/shm/mark'));
  await session.file('a.txt');
  expect(await turnOf(stack, session, bash('cat /dev/shm/mark'))).toEqual(['same\n']);
  const prompt = JSON.stringify(stack.model.requests.at(-1).system);
  expect(prompt).toContain(`The system is the image ${open.host}/team/app:1.`);
  expect(prompt).not.toContain('Among its programs');

  const terminal = await terminalIn(session);
  expect(await terminal.run('greet')).toBe('hello from one\nmore');
  terminal.close();

  const reader = await start({ paddock: { mode: 'read_only' } });
  const [looked] = await turnOf(stack, reader, bash('greet; echo >/etc/edition'));
  expect(looked).toMatch(/^hello from one\n.*Read-only file system/);
});

test('a session and its children keep their first system, whatever becomes of the tag, the environment or the cache', async () => {
  const name = `${open.host}/team/moving:latest`;
  const { tenant, session, setImage } = await tenantOn(null);
  const [plain, first, second] = [await session(), await session(), await session()];
  expect(await greeting(plain)).toContain('command not found');
  await setImage(name);
  pushImage(name, 'first');
  expect(await greeting(first)).toBe('hello from first\n');
  pushImage(name, 'second');
  expect(await greeting(second)).toBe('hello from second\n');
  expect(await greeting(plain)).toContain('command not found');

  const parent = await session({ agent: await tenant.agent({ paddock: { tools: ['delegate'] } }) });
  const { play, requestsOf } = scriptsByTask(stack);
  play({ lead: [says('Ready.'), delegate('help')], help: [bash('greet')] });
  await parent.send('lead');
  await parent.ended();
  await setImage(null);
  await parent.send('Delegate.');
  await parent.ended();
  expect(JSON.stringify(requestsOf('help').at(-1).messages)).toContain('hello from second');

  rmSync(imagesOf(tenant), { recursive: true });
  const terminal = await terminalIn(first).then(
    ({ closed }) => closed,
    (error) => error,
  );
  expect(terminal.message).toContain("the session's image is not on its runner");
});

test('a login comes from a vault and is not shown, and a cached image is for its tenant alone and goes with it', async () => {
  const name = `${locked.host}/team/app:1`;
  const [ours, theirs] = [await tenantOn(name), await tenantOn(name)];
  const login = await withLogin(ours.tenant, LOGIN);
  const [shown] = await turnOf(stack, await ours.session(login), bash('greet; env | grep -c REGISTRY_LOGIN; :'));
  expect(shown).toBe('hello from one\n0\n');
  const [cached] = readdirSync(imagesOf(ours.tenant));

  await theirs.setImage(`${locked.host}/team/app@${cached.replace('-', ':')}`);
  expect(await failureOf(await theirs.session())).toContain('The registry wants a login');
  expect(await failureOf(await theirs.session(await withLogin(theirs.tenant, 'builder:no')))).toContain(
    'refused the login',
  );
  expect(await failureOf(await ours.session(await withLogin(ours.tenant, LOGIN, 'other.example')))).toContain(
    'wants a login',
  );
  expect(existsSync(imagesOf(theirs.tenant))).toBe(false);
  expect(await allTraces(stack)).not.toContain(PASSWORD);

  await stack.operator.call('deleteTenant', { params: { id: ours.tenant.id } });
  await eventually(() => !existsSync(folderOf(ours.tenant)));
});

test("a token service gets the login and a blob's host gets nothing, and layers are fetched once", async () => {
  const relay = async ({ url, headers }, response) => {
    const reply = await fetch(`http://${open.host}${url}`, { headers: { accept: headers.accept } });
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') });
    response.end(Buffer.from(await reply.arrayBuffer()));
  };
  const blobs = await site(relay);
  const tokens = await site((_request, response) => response.end('{"token":"granted"}'));
  const front = await site((request, response) => {
    const challenge = { 'www-authenticate': `Bearer realm="${tokens.url}/token",service="front"` };
    if (request.headers.authorization !== 'Bearer granted') return response.writeHead(401, challenge).end();
    if (request.url.includes('/blobs/')) return response.writeHead(307, { location: blobs.url + request.url }).end();
    return relay(request, response);
  });
  const { tenant, session } = await tenantOn(`${front.host}/team/app:1`);
  const login = await withLogin(tenant, LOGIN, front.address);
  const first = await session(login);
  expect(await greeting(first)).toBe('hello from one\n');
  expect(tokens.seen[0]).toMatchObject({
    url: '/token?service=front&scope=repository%3Ateam%2Fapp%3Apull',
    headers: { authorization: `Basic ${btoa(LOGIN)}` },
  });
  expect(new Set(blobs.seen.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
  const fetched = blobs.seen.length;
  expect(await greeting(await session(login))).toBe('hello from one\n');
  expect(blobs.seen).toHaveLength(fetched);

  rmSync(imagesOf(tenant), { recursive: true });
  await turnOf(stack, first);
  expect(blobs.seen).toHaveLength(fetched * 2);
});

test('a pull that fails says why and leaves nothing, and the session goes on once the environment is mended', async () => {
  const { tenant, session: start, setImage } = await tenantOn(`${open.host}/team/app:2`, { sandbox: { disk_mb: 16 } });
  const session = await start();
  await expect(setImage('Team App')).rejects.toThrow('must name an image');
  expect(await failureOf(session)).toContain('team/app:2 could not be made ready. The registry has no such image.');

  pushImage(`${open.host}/team/foreign`, 'foreign', { architecture: 's390x' });
  await setImage(`${open.host}/team/foreign`);
  expect(await failureOf(session)).toContain('It is made for linux/s390x');
  pushImage(`${open.host}/team/large`, 'large', { paddingMb: 20 });
  await setImage(`${open.host}/team/large`);
  expect(await failureOf(session)).toContain('disk limit');
  expect(readdirSync(folderOf(tenant))).toEqual([session.id]);

  await setImage(`${open.host}/team/app:1`);
  expect(await greeting(session)).toBe('hello from one\n');
  expect(JSON.stringify(stack.model.requests.at(-1).messages)).toContain('Begin.');
});

test('a registry on a private address is not reached unless the operator has opened it', async () => {
  const closed = await site();
  const { session, setImage } = await tenantOn(`${closed.host}/app`, { private_hosts: [] });
  const refused = await session();
  expect(await failureOf(refused)).toContain('PADDOCK_PRIVATE_HOSTS');
  expect(closed.sockets).toEqual([]);
  await setImage(null);
  expect(await turnOf(stack, refused, bash('ls /bin/bash'))).toEqual(['/bin/bash\n']);
});
