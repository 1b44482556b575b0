import { once } from 'node:events';
import { WebSocketServer } from 'ws';
import { bash, calls, says } from '#testing';
import { environmentFor, SITES, turnOf, useSites } from '../network/network.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { allTraces, VARIABLE, vaultWith } from './vaults.fixture.ts';

const stack = useStack();
const site = useSites();

test('a secret that was saved with a space reaches the model neither by an echo nor by web_fetch', async () => {
  let last = '';
  const host = await site(({ url, headers }, response) => {
    last = String(headers['x-key'] ?? last);
    if (url === '/away') response.writeHead(302, { location: `/page?key=${last}` }).end();
    else response.writeHead(200, { 'content-type': 'text/html' }).end(`<p>Last key: ${last}</p>`);
  });
  const tenant = await stack.tenant({ quotas: { private_hosts: [SITES] } });
  const networking = { type: 'limited', allowed_hosts: [host.address] };
  const vault = await vaultWith(tenant.http, { ...VARIABLE, secret_value: 'pasted_secret_1 ', networking });
  const session = await tenant.session({ environment_id: await environmentFor(tenant, host), vault_ids: [vault.id] });

  const results = await turnOf(
    stack,
    session,
    bash(`curl -sS -H "x-key: $API_TOKEN" ${host.url}`),
    calls('web_fetch', { url: `${host.url}/away` }),
  );
  expect(last).toBe('pasted_secret_1');
  expect(results).toEqual([1, 2].map(() => expect.stringContaining(`Last key: placeholder_for_${vault.credential}`)));
  expect(await allTraces(stack)).not.toContain('pasted_secret_1');
});

test("a secret that its host sends over a monitor's WebSocket is hidden", async () => {
  const server = new WebSocketServer({ host: '127.0.1.200', port: 0 });
  await once(server, 'listening');
  server.on('connection', (socket) => socket.close(4000, `bad key ${VARIABLE.secret_value}`));
  const tenant = await stack.tenant({ quotas: { private_hosts: [SITES] } });
  const { address, port } = server.address();
  const vault = await vaultWith(tenant.http, {
    ...VARIABLE,
    networking: { type: 'limited', allowed_hosts: [address] },
  });
  const session = await tenant.session({
    environment_id: await environmentFor(tenant, { address }),
    vault_ids: [vault.id],
  });
  const watching = [calls('monitor', { description: 'Feed', ws: { url: `ws://${address}:${port}` } })];
  stack.model.respond(() => watching.shift() ?? says('Done.'));
  await session.send('Watch.');
  await session.decide(await session.approval(), 'allow');
  const { message } = await session.next('job.ended').finally(() => server.close());
  expect(message).toContain(`bad key placeholder_for_${vault.credential}`);
  await tenant.http.call('archiveSession', { params: session.params }).catch(() => undefined);
});
