import { httpError, says } from '#testing';
import { useProvider } from '../connect.fixture.ts';

const { server, egress, connect, seen } = useProvider();
const signedIn = (type, credentials, more) => connect(type, { apiKey: null, credentials, ...more });
const EXTRAS = { extraHeaders: { 'X-Team': 'payments' }, extraBody: { metadata: { team: 'payments' } } };

test.each(['us.anthropic.claude-opus-5-v1:0', 'arn:aws:bedrock:us-east-1:1:application-inference-profile/a'])(
  'a request to Bedrock for %s is signed, with all that is added to it',
  async (id) => {
    const { aws } = server().credentials;
    const model = signedIn('bedrock', { ...aws, session_token: 'session' }, { id, ...EXTRAS });
    expect(await model.ask(says('Hi.'))).toMatchObject({ kind: 'replied' });
    expect(seen()).toMatchObject({ model: id, body: EXTRAS.extraBody, headers: { 'x-amz-security-token': 'session' } });
    expect(await signedIn('bedrock', { ...aws, secret_access_key: 'wrong' }).ask()).toMatchObject({
      cause: 'misconfigured',
    });
  },
);

test("Bedrock's region comes from its address, unless the credentials name one", async () => {
  const credentials = { ...server().credentials.aws, region: undefined };
  let authorization;
  const fetch = async (_url, { headers }) => {
    authorization = headers.get('authorization');
    return new Response('', { status: 403 });
  };
  const baseUrl = 'https://vpce-1.bedrock-runtime.ap-southeast-2.vpce.amazonaws.com';
  await signedIn('bedrock', credentials, { fetch, config: { baseUrl } }).ask();
  expect(authorization).toContain('/ap-southeast-2/bedrock/aws4_request');
  expect((await signedIn('bedrock', credentials).ask()).message).toContain('names no region');
});

test.each([
  ['vertex', 'serviceAccount', 'gemini-3.5-flash'],
  ['vertex', 'serviceAccount', 'claude-opus-5'],
  ['vertex', 'serviceAccount', 'meta/llama'],
  ['azure', 'oauthClient', 'gpt-5'],
  ['azure', 'oauthClient', 'claude-opus-5'],
])('%s takes the token of a %s for %s, which is used again until it is refused', async (type, kind, id) => {
  const { credentials } = server();
  const model = signedIn(type, credentials[kind], { id });
  server().respond(() => says('Hi.'));
  credentials.tokens.length = 0;
  await model.ask();
  expect([(await model.ask()).kind, (await model.ask()).kind]).toEqual(['replied', 'replied']);
  expect(credentials.tokens).toEqual([seen().headers.authorization.replace('Bearer ', '')]);
});

test("a token's URL passes the address check", async () => {
  const credentials = { ...server().credentials.oauthClient, client_id: 'another' };
  const before = server().credentials.tokens.length;
  const attempt = await signedIn('azure', credentials, { fetch: egress.fetchFor([]) }).ask();
  expect(attempt).toMatchObject({ cause: 'misconfigured', message: expect.stringContaining('PADDOCK_PRIVATE_HOSTS') });
  expect(server().credentials.tokens).toHaveLength(before);
});

test('credentials that give no token are named as the cause, and not shown', async () => {
  const { oauthClient, serviceAccount } = server().credentials;
  const refused = await signedIn('azure', { ...oauthClient, client_secret: 'wrong-secret' }).ask();
  expect(refused).toMatchObject({
    cause: 'misconfigured',
    message: expect.stringContaining('invalid_grant: Refused: [key]'),
  });
  const damaged = await signedIn('vertex', { ...serviceAccount, private_key: '-----BEGIN PRIVATE KEY-----' }).ask();
  expect(damaged).toMatchObject({
    cause: 'misconfigured',
    message: expect.stringContaining('private_key cannot be read'),
  });
});

test('extra headers and body fields are merged into a request', async () => {
  const extraHeaders = { 'X-Team': 'payments', 'Anthropic-Beta': 'more' };
  const extraBody = { thinking: { display: null }, temperature: 1 };
  await connect('anthropic', { id: 'claude-opus-5-5', extraHeaders, extraBody }).ask(says('Hi.'), { effort: 'low' });
  expect(seen().headers).toMatchObject({
    'x-team': 'payments',
    'anthropic-beta': expect.stringMatching(/thinking-binding.*, more$/),
  });
  expect(seen().body.temperature).toBe(1);
  expect(Object.keys(seen().body.thinking)).toEqual(['type', 'block_binding']);
});

test('no secret that an error echoes is passed on', async () => {
  const { oauthClient, tokens } = server().credentials;
  const model = signedIn('azure', oauthClient, {
    extraHeaders: { 'X-Gateway': 'Bearer gateway-secret' },
    extraBody: { upstream: { key: 'sk-upstream-secret-key' } },
  });
  server().respond(() => says('Hi.'));
  await model.ask();
  await model.ask();
  const { message } = await model.ask(
    httpError(400, { message: `gateway-secret sk-upstream-secret-key ${tokens.at(-1)}` }),
  );
  expect(message).toContain(': [key] [key] [key].');
});
