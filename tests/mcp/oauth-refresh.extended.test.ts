import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { eventually } from '#testing';
import { McpStandIn } from './mcp.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { oauthFor, vaultWith } from '../vaults/vaults.fixture.ts';

const stack = useStack();
const opened = [];
afterAll(() => opened.forEach((server) => server.close().closeAllConnections()));

/** A token endpoint that replaces the refresh token, and whose first reply is left to `first`. */
async function rotating({ lenient, first }) {
  const hub = await McpStandIn.start({ token: 'not yet granted' });
  const presented = [];
  const endpoint = createServer((request, response) => {
    void text(request).then((body) => {
      const token = new URLSearchParams(body).get('refresh_token');
      const count = presented.push(token);
      if (count > 1 && token === 'refresh-secret-0' && !lenient) return response.writeHead(400).end('invalid_grant');
      hub.token = `access-secret-${count}`;
      const granted = { access_token: hub.token, refresh_token: `refresh-secret-${count}` };
      return count === 1 ? first(response, granted) : response.end(JSON.stringify(granted));
    });
  });
  opened.push(endpoint);
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  const { http } = await stack.tenant({ provider: null, quotas: { private_hosts: ['127.0.0.1'] } });
  const auth = oauthFor(`http://${hub.host}`);
  auth.refresh.token_endpoint = `http://127.0.0.1:${endpoint.address().port}/token`;
  const params = await vaultWith(http, auth);
  const validate = (at = http) => at.call('validateCredential', { params });
  const fault = async () => (await http.call('getCredential', { params })).refresh_fault;
  return { http, params, presented, validate, fault };
}

test('a refresh whose answer is dropped is repeated at once', async () => {
  const { validate, fault } = await rotating({ lenient: true, first: (response) => response.destroy() });
  expect([(await validate()).status, await fault()]).toEqual(['valid', null]);
});

test('a new refresh token is kept, although the rest of its reply is unusable', async () => {
  const first = (response, granted) => response.end(JSON.stringify({ ...granted, access_token: 7 }));
  const { validate, presented } = await rotating({ lenient: false, first });
  await validate();
  expect([(await validate()).status, presented]).toEqual(['valid', ['refresh-secret-0', 'refresh-secret-1']]);
});

test('after a crash, a worker repeats the refresh unasked, and says so if the token is lost', async () => {
  const gateway = await stack.add('gateway');
  const cases = await Promise.all([true, false].map((lenient) => rotating({ lenient, first: () => undefined })));
  const [lenient, strict] = cases;
  for (const { http, validate } of cases) validate(http.at(gateway.url)).catch(() => undefined);
  await eventually(() => cases.every(({ presented }) => presented.length === 1));
  await gateway.kill();
  await stack.sql('UPDATE vault_credentials SET refreshing_until = now() WHERE refreshing_until IS NOT NULL');

  await eventually(async () => lenient.presented.length === 2 && (await strict.fault()) === 'lost');
  expect([(await lenient.validate()).status, await lenient.fault()]).toEqual(['valid', null]);
  expect([(await strict.validate()).status, await strict.fault()]).toEqual(['invalid', 'lost']);
  const body = { auth: { type: 'mcp_oauth', refresh: { refresh_token: 'authorised-again' } } };
  expect(await strict.http.call('updateCredential', { params: strict.params, body })).toMatchObject({
    refresh_fault: null,
  });
});
