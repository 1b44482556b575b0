import { bash, eventually, MODEL_ID, says, thinks } from '#testing';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';
import { allTraces } from '../vaults/vaults.fixture.ts';

const stack = useStack();
const EXTRAS = {
  extra_headers: { 'X-Gateway-Key': 'header-secret' },
  extra_body: { metadata: { user_id: 'body-secret' } },
};

test.each([
  ['bedrock', 'aws', 'us.anthropic.claude-opus-5'],
  ['vertex', 'serviceAccount', 'gemini-3.5-flash'],
  ['azure', 'oauthClient', 'gpt-5'],
])(
  'a turn runs on %s with its %s and extras, and none of them is stored or shown in clear',
  async (type, kind, model) => {
    const { http } = await stack.tenant({ provider: null });
    const credentials = stack.model.credentials[kind];
    const body = { name: 'cloud', type, base_url: stack.model.urlOf(type), credentials, models: [model], ...EXTRAS };
    const provider = await http.call('createProvider', { body, headers: { 'idempotency-key': 'once' } });
    expect(provider).toMatchObject({
      credentials_type: credentials.type,
      extra_header_names: ['X-Gateway-Key'],
      extra_body_names: ['metadata'],
    });

    stack.model.script([thinks('Hmm.'), bash('true')], says('Done.'));
    const run = await http.call('createRun', { body: { goal: 'go', wait: true } });
    expect([run.status, run.cost_usd > 0]).toEqual(['completed', true]);
    expect(stack.model.requests[1]).toMatchObject({
      headers: { 'x-gateway-key': 'header-secret' },
      body: EXTRAS.extra_body,
    });
    const secret = credentials.secret_access_key ?? credentials.client_secret ?? credentials.private_key.split('\n')[1];
    stack.model.requests.length = 0;
    const traces = JSON.stringify([provider, await allTraces(stack)]);
    expect(['header-secret', 'body-secret', secret].filter((text) => traces.includes(text))).toEqual([]);
  },
);

test('no stored secret follows a provider to another address', async () => {
  const { http } = await stack.tenant({ provider: null });
  const credentials = stack.model.credentials.oauthClient;
  const { id } = await http.call('createProvider', {
    body: { name: 'p', type: 'azure', base_url: stack.model.urlOf('azure'), credentials, ...EXTRAS },
  });
  const body = { base_url: `${stack.model.urlOf('azure')}/openai` };
  for (const [field, given] of Object.entries({ credentials, extra_headers: null, extra_body: {} })) {
    expect((await http.refusal('updateProvider', { params: { id }, body })).message).toContain(
      `${field}: must be sent again`,
    );
    body[field] = given;
  }
  expect(await http.call('updateProvider', { params: { id }, body })).toMatchObject({
    extra_header_names: [],
    extra_body_names: [],
  });
  expect(await http.call('updateProvider', { params: { id }, body: { api_key: 'key' } })).toMatchObject({
    has_api_key: true,
    credentials_type: null,
  });
});

test.each([
  [{ type: 'bedrock', base_url: null }, 'base_url: is required for the type bedrock, such as https://bedrock-runtime'],
  [{ credentials: { type: 'aws', access_key_id: 'a', secret_access_key: 'b' } }, 'Send only one'],
  [
    { api_key: null, credentials: { type: 'aws', access_key_id: 'a', secret_access_key: 'b' } },
    'credentials.type: must be',
  ],
  [{ extra_headers: { Host: 'elsewhere' } }, 'extra_headers.Host: is set by the connection'],
  [{ extra_headers: { 'X-A': 'one\r\nX-B: two' } }, 'on one line'],
  [{ extra_headers: { 'x-a': '1', 'X-A': '2' } }, 'is given twice'],
  [{ extra_body: { model: 'another' } }, 'extra_body.model: is set by Paddock'],
])('a provider with %j is refused', async (fields, cause) => {
  const { http } = await stack.tenant({ provider: null });
  const { message } = await http.refusal('createProvider', {
    body: { ...stack.model.provider('anthropic'), ...fields },
  });
  expect(message).toContain(cause);
});

test('the official client lists models page by page, and retrieves one by any of its names', async () => {
  const { http } = await stack.tenant({ provider: null });
  const models = ['claude-sonnet-4-5', MODEL_ID, 'a/b'];
  await http.call('createProvider', { body: { ...stack.model.provider('anthropic'), models } });
  const client = officialClient(http);
  const ids = [];
  for await (const { id } of client.models.list({ limit: 2, lifecycle: ['active'] })) ids.push(id);
  expect(ids).toEqual(models.map((id) => `anthropic/${id}`));
  expect((await client.models.list({ before_id: ids[2], limit: 1 })).data).toMatchObject([{ id: ids[1] }]);

  expect(await client.models.retrieve('claude-sonnet-4-5')).toMatchObject({
    type: 'model',
    id: ids[0],
    max_input_tokens: 200_000,
    max_tokens: 64_000,
    default: true,
  });
  expect(await client.models.retrieve(ids[2])).toMatchObject({ id: ids[2], default: false });
  await expect(client.models.retrieve('none')).rejects.toMatchObject({ status: 404 });
});

test("a model's window is what its server reports, when it is added and whenever it is due again", async () => {
  const { http } = await stack.tenant({ provider: null });
  const window = async () => (await http.call('getModel', { params: { id: MODEL_ID } })).context_window;
  stack.model.contextWindow = 4096;
  const body = { ...stack.model.provider('ollama'), type: 'openai_compatible', models: [MODEL_ID] };
  const { id, updated_at } = await http.call('createProvider', { body });
  expect(await window()).toBe(4096);

  stack.model.contextWindow = 65_536;
  await stack.sql('UPDATE providers SET listing_due_at = now() WHERE id = $1', [id]);
  const gateway = await stack.add('gateway');
  await eventually(async () => (await window()) === 65_536);
  expect(await http.call('getProvider', { params: { id } })).toMatchObject({ updated_at, models: [{ id: MODEL_ID }] });
  await gateway.kill();
});
