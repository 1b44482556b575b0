import type { Http, Stack } from '#testing';

export const VARIABLE = {
  type: 'environment_variable',
  secret_name: 'API_TOKEN',
  secret_value: 'variable-secret',
  networking: { type: 'limited', allowed_hosts: ['api.example.com'] },
};

export const oauthFor = (origin: string) => ({
  type: 'mcp_oauth',
  mcp_server_url: `${origin}/mcp`,
  access_token: 'access-secret-0',
  refresh: {
    client_id: 'paddock',
    refresh_token: 'refresh-secret-0',
    token_endpoint: `${origin}/token`,
    token_endpoint_auth: { type: 'client_secret_basic', client_secret: 'client-secret' },
    scope: 'read',
  },
});

/** A new vault with one credential, as the parameters of the credential's routes. */
export async function vaultWith(http: Http, auth: object = VARIABLE): Promise<{ id: string; credential: string }> {
  const { id } = await http.call('createVault', { body: { display_name: 'Test vault' } });
  return { id, credential: (await http.call('createCredential', { params: { id }, body: { auth } })).id };
}

/** Every row of every table, all that the servers have logged, and all that the model was sent. */
export async function allTraces(stack: Stack): Promise<string> {
  const tables = await stack.sql<{ tablename: string }>("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
  const rows = await stack.sql(
    tables.map(({ tablename }) => `SELECT t::text FROM "${tablename}" t`).join(' UNION ALL '),
  );
  return JSON.stringify([
    rows,
    stack.servers.map(({ output }) => output),
    stack.model.requests.map(({ body }) => body),
  ]);
}
