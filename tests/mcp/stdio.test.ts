import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { calls, says } from '#testing';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';
import { environmentFor, SITES, turnOf, useSites } from '../network/network.fixture.ts';
import { mcpResults } from './mcp.fixture.ts';

const stack = useStack({ privateHosts: [SITES] });
const site = useSites();
const call = (name, input = {}) => calls(`mcp__local__${name}`, input);
const stdio = (name, command, ...args) => ({ type: 'stdio', name, command, args });
const errorsOf = async (session) => (await session.events('session.error')).map(({ error }) => error.message);

test("a server runs in the sandbox with a vault's placeholder, behind the gate, and is started again when it is lost", async () => {
  const tenant = await stack.tenant();
  const api = await site(({ headers }, response) => response.end(String(headers.authorization === 'Bearer a-secret')));
  const { vaults, files } = officialClient(tenant.http);
  const vault = await vaults.create({ display_name: 'Keys' });
  const networking = { type: 'limited', allowed_hosts: [api.address] };
  const auth = { type: 'environment_variable', secret_name: 'KEY', secret_value: 'a-secret', networking };
  await vaults.credentials.create(vault.id, { auth });
  const input = fileURLToPath(new URL('stdio-server.fixture.js', import.meta.url));
  const { output } = await build({ input, platform: 'node', write: false });
  const file = await files.upload({ file: new File([output[0].code], 'server.mjs') });

  const server = {
    ...stdio('local', 'node', '/mnt/session/uploads/server.mjs', 'a $b'),
    env: { AUTH: 'Bearer ${KEY}' },
  };
  const configs = ['instance', 'crash'].map((name) => ({ name, permission_policy: { type: 'always_allow' } }));
  const tools = [{ type: 'mcp_toolset', mcp_server_name: 'local', configs }];
  stack.model.script(call('instance'), call('get', { url: api.url }), call('instance'), says('Done.'));
  const session = await tenant.start('Go.', {
    agent: await tenant.agent({ tools, paddock: { mcp_servers: [server] } }),
    environment_id: await environmentFor(tenant, api),
    vault_ids: [vault.id],
    resources: [{ type: 'file', file_id: file.id, mount_path: '/mnt/session/uploads/server.mjs' }],
  });
  const approval = await session.approval();
  expect([approval.tool, api.seen]).toEqual(['mcp:local/get', []]);
  await session.decide(approval, 'allow');
  await session.ended();
  const [first, got, same] = await mcpResults(session);
  expect([got, same]).toEqual([['ran', '/workspace a $b true'], first]);

  stack.model.script(call('get', { url: api.url }), call('instance'), call('crash'), call('instance'), says('Done.'));
  await session.send('Again.');
  const pending = await session.approval();
  await stack.worker.stop();
  await stack.worker.start();
  await session.decide(pending, 'allow');
  await session.ended();
  const [afterDeploy, second, crashed, third] = (await mcpResults(session)).slice(3);
  expect(afterDeploy).toEqual(got);
  expect(crashed).toEqual(['unknown', expect.stringMatching(/code 3.*Out of luck/)]);
  expect([second[0], third[0], new Set([first[1], second[1], third[1]]).size]).toEqual(['ran', 'ran', 3]);
});

test('a server that is denied or fails to start is explained, and a read-only turn starts none', async () => {
  const rules = [{ name: 'no-touching', decision: 'deny', command: ['touch'] }];
  const tenant = await stack.tenant();
  await tenant.http.call('putPolicy', { body: { default: 'allow', rules } });
  const mcp_servers = [
    stdio('denied', 'touch', 'denied'),
    stdio('missing', 'no-such-server'),
    stdio('brief', 'mkdir', 'ran'),
  ];
  stack.model.script(says('Looked.'));
  const session = await tenant.session({ agent: await tenant.agent({ paddock: { mcp_servers } }) });
  await session.send('Look.', { mode: 'read_only' });
  await session.ended();
  expect(await errorsOf(session)).toEqual([]);
  await turnOf(stack, session);
  expect(await errorsOf(session)).toEqual([
    expect.stringMatching(/"denied" may not be started.*no-touching/),
    expect.stringMatching(/"missing" exited with the code 127.*no-such-server: not found/),
    expect.stringMatching(/"brief" exited with the code 0/),
  ]);
  expect(JSON.parse(await session.file('')).entries).toMatchObject([{ name: 'ran' }]);

  const clash = { mcp_servers: [{ type: 'url', name: 'brief', url: 'https://mcp.test' }], paddock: { mcp_servers } };
  await expect(tenant.agent(clash)).rejects.toThrow('paddock.mcp_servers[2].name');
});
