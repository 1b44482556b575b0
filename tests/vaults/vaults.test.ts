import { McpStandIn } from '../mcp/mcp.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';
import { allTraces, oauthFor, VARIABLE, vaultWith } from './vaults.fixture.ts';

const stack = useStack();
const SECRET = /(variable|bearer|access|refresh|client)-secret/;

test('the official client keeps every kind of credential, and no secret comes back or lies unsealed', async () => {
  const tenant = await stack.tenant();
  const { vaults } = officialClient(tenant.http);
  const { credentials } = vaults;
  const { id: vault_id } = await vaults.create({ display_name: 'Alice', metadata: { a: '1', b: '2' } });
  expect(await vaults.update(vault_id, { metadata: { a: null } })).toMatchObject({
    display_name: 'Alice',
    metadata: { b: '2' },
  });

  const once = { headers: { 'idempotency-key': 'k' } };
  const variable = await credentials.create(vault_id, { auth: VARIABLE }, once);
  expect(await credentials.create(vault_id, { auth: VARIABLE }, once)).toEqual(variable);
  const bearer = await credentials.create(vault_id, {
    auth: { type: 'static_bearer', mcp_server_url: 'https://a.example/mcp', token: 'bearer-secret' },
  });
  const oauth = await credentials.create(vault_id, { auth: oauthFor('https://b.example'), display_name: 'B' });
  const refresh = { scope: '', refresh_token: 'refresh-secret-new' };
  const updated = await credentials.update(oauth.id, { vault_id, auth: { type: 'mcp_oauth', refresh } });
  expect(variable.auth.injection_location).toEqual({ header: true, body: false });
  expect(updated).toMatchObject({ display_name: 'B', auth: { refresh: { client_id: 'paddock', scope: null } } });

  const listed = [];
  for await (const credential of credentials.list(vault_id, { limit: 2 })) listed.push(credential);
  expect(listed).toEqual([updated, bearer, await credentials.retrieve(variable.id, { vault_id })]);
  expect(JSON.stringify(listed) + (await allTraces(stack))).not.toMatch(SECRET);

  const sealed = () =>
    stack.sql('SELECT id FROM vault_credentials WHERE sealed_value IS NOT NULL AND vault_id = $1', [vault_id]);
  await credentials.archive(variable.id, { vault_id });
  expect(await credentials.delete(bearer.id, { vault_id })).toMatchObject({ vault_credential_id: bearer.id });
  expect(await sealed()).toEqual([{ id: oauth.id }]);
  await vaults.archive(vault_id);
  expect(await sealed()).toEqual([]);
  expect([(await vaults.list()).data, (await credentials.list(vault_id)).data]).toEqual([[], []]);
  expect((await credentials.list(vault_id, { include_archived: true })).data).toHaveLength(2);
  for (const [name, body] of [
    ['createSession', {}],
    ['createRun', { goal: 'go' }],
  ]) {
    const refusal = await tenant.http.refusal(name, { body: { ...body, vault_ids: [vault_id] } });
    expect(refusal.code).toBe('vault_archived');
  }
  await vaults.delete(vault_id);
  await expect(vaults.retrieve(vault_id)).rejects.toMatchObject({ status: 404 });

  const { data } = await tenant.http.call('listAudit', { query: { order: 'asc', limit: 100 } });
  expect(data.flatMap(({ action }) => /^vault_?(.*)/.exec(action)?.[1] ?? []).join(' ')).toBe(
    '.created .updated credential.created credential.created credential.created credential.updated credential.archived credential.deleted .archived .deleted',
  );
});

test('a credential that could not work, or an edit that would give its secret away, is refused by name', async () => {
  const { http } = await stack.tenant();
  const params = await vaultWith(http);
  const refusal = async (name, auth) => (await http.refusal(name, { params, body: { auth } })).message;
  const other = { ...VARIABLE, secret_name: 'OTHER' };
  for (const [auth, message] of [
    [VARIABLE, /^auth.secret_name: is taken/],
    [{ ...VARIABLE, secret_name: 'https_proxy' }, /^auth.secret_name: .*sandbox/],
    [{ ...other, secret_value: 'a\r\nb' }, /^auth.secret_value: .*line break/],
    [{ ...other, injection_location: {} }, /^auth.injection_location/],
    [{ ...other, networking: { type: 'limited', allowed_hosts: ['https://a.example'] } }, /allowed_hosts\[0]/],
    [{ ...oauthFor('https://a.example'), expires_at: '2001-01-01T00:00:00Z' }, /^auth.expires_at/],
    [{ type: 'static_bearer', mcp_server_url: 'https://a.example', token: 'Bearer abc' }, /^auth.token/],
    [{ type: 'static_bearer', mcp_server_url: 'https://u:p@a.example', token: 'abc' }, /^auth.mcp_server_url/],
  ]) {
    expect(await refusal('createCredential', auth)).toMatch(message);
  }
  expect(await refusal('updateCredential', { type: 'static_bearer' })).toMatch(/^auth.type/);
  for (const wider of [
    { networking: { type: 'unrestricted' } },
    { networking: { type: 'limited', allowed_hosts: ['mine.example'] } },
    { injection_location: { body: true } },
  ]) {
    const auth = { type: 'environment_variable', ...wider };
    expect(await refusal('updateCredential', auth)).toMatch(/^auth.secret_value: is required/);
    const fresh = await vaultWith(http);
    const changed = await http.call('updateCredential', {
      params: fresh,
      body: { auth: { ...auth, secret_value: 'v' } },
    });
    expect(changed.auth).toMatchObject(wider);
    expect(await http.refusal('getCredential', { params: { ...fresh, id: params.id } })).toMatchObject({ status: 404 });
  }

  const adding = Array.from({ length: 22 }, (_, index) =>
    http.fetch('createCredential', { params, body: { auth: { ...VARIABLE, secret_name: `V${index}` } } }),
  );
  expect((await Promise.all(adding)).filter(({ status }) => status === 429)).toHaveLength(3);
});

test('validation tries a credential, and many at once spend a refresh token only once', async () => {
  const server = await McpStandIn.start({ token: 'not yet granted' });
  const { http } = await stack.tenant({ provider: null, quotas: { private_hosts: [server.host] } });
  const { id: vault_id, credential } = await vaultWith(http, oauthFor(`http://${server.host}`));
  const validate = () => officialClient(http).vaults.credentials.mcpOAuthValidate(credential, { vault_id });

  for (const outcome of await Promise.all([validate(), validate(), validate(), validate()]))
    expect(outcome).toMatchObject({ status: 'valid', has_refresh_token: true, mcp_probe: null });
  expect(server.refreshes).toEqual([
    {
      form: { grant_type: 'refresh_token', refresh_token: 'refresh-secret-0', scope: 'read' },
      authorization: `Basic ${btoa('paddock:client-secret')}`,
    },
  ]);

  server.token = server.refreshToken = 'revoked';
  expect(await validate()).toMatchObject({
    status: 'invalid',
    mcp_probe: { method: 'initialize', http_response: { status_code: 401, body: 'Bearer [secret] is no good' } },
    refresh: { status: 'failed', http_response: { status_code: 400, body: 'invalid_grant: [secret]' } },
  });
  expect(server.refreshes[1].form.refresh_token).toBe('refresh-secret-1');
  expect(await allTraces(stack)).not.toMatch(SECRET);

  const stranger = (await stack.tenant({ provider: null })).http;
  const params = await vaultWith(stranger, oauthFor(`http://${server.host}`));
  expect(await stranger.call('validateCredential', { params })).toMatchObject({
    status: 'unknown',
    mcp_probe: { http_response: null },
  });
});
