import { ProviderType } from '#protocol';
import { calls, hold, httpError, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';
import { useCli } from './cli.fixture.ts';

const stack = useStack();
const { newTenant } = useCli(stack);

describe('paddock provider add', () => {
  const add = () => ['provider', 'add', 'anthropic', '--base-url', stack.model.url];

  test('at a terminal it hides the key, offers the models, and makes the chosen one the default', async () => {
    const { tenant, cli } = await newTenant({ provider: null, demo: true });
    stack.model.script(calls('get_time', {}), says('Noon.'));
    const adding = cli.start([...add(), '--input-price', '3', '--output-price', '15'], { terminal: true });
    await adding.shows('not shown');
    adding.type(`${stack.model.apiKey}\r`);
    await adding.shows('Which one?');
    adding.type('1\r');
    const { code, all } = await adding.ended;
    expect(all).toContain('Added anthropic/scripted-1. It is now the default model.');
    expect(all).not.toContain(stack.model.apiKey);
    expect(code).toBe(0);
    const [model] = (await tenant.http.call('listModels')).data;
    expect(model).toMatchObject({ id: 'anthropic/scripted-1', default: true, price: { input: 3, output: 15 } });
    expect((await cli.run(['provider', 'remove', 'anthropic'])).out).toContain('The default model is demo (scripted)');
  });

  test('it takes no ambient key, and leaves no provider after a failed or interrupted test unless told to', async () => {
    const { tenant, cli } = await newTenant({ provider: null });
    const providers = async () => (await tenant.http.call('listProviders')).data;
    const adding = [...add(), '--model', 'scripted-1'];
    const key = `${stack.model.apiKey}\r\n`;
    const gate = hold();
    stack.model.script(httpError(404), gate, httpError(404));

    expect(await cli.run(adding)).toMatchObject({ code: 1, err: expect.stringContaining('No API key') });
    expect(await cli.run(adding, key)).toMatchObject({ code: 1, err: expect.stringContaining('was not added') });
    const interrupted = cli.start(adding);
    interrupted.type(key);
    await gate.reached;
    interrupted.child.kill('SIGINT');
    expect((await interrupted.ended).code).toBe(1);
    gate.release();
    expect(await providers()).toEqual([]);

    await cli.json([...adding, '--keep'], key);
    expect(await providers()).toMatchObject([{ has_api_key: true, models: [{ id: 'scripted-1' }] }]);
  });

  test('a model that cannot call a tool is refused, with the cause', async () => {
    const { tenant, cli } = await newTenant({ provider: null });
    stack.model.respond(() => says('I have no tools.'));
    const refused = await cli.run([...add(), '--model', 'm'], `${stack.model.apiKey}\n`);
    expect(refused).toMatchObject({
      code: 1,
      err: expect.stringMatching(/asked twice to call a tool[^]*was not added/),
    });
    expect((await tenant.http.call('listProviders')).data).toEqual([]);
  });

  test("a cloud takes its own credentials, and the model's facts are looked up", async () => {
    const { cli } = await newTenant({ provider: null });
    const { aws, serviceAccount } = stack.model.credentials;
    stack.model.respond(({ messages }) => (messages.length === 1 ? calls('get_time', {}) : says('Noon.')));
    const at = (type) => ['provider', 'add', type, '--base-url', stack.model.urlOf(type)];

    const profile = ['--model', 'arn:aws:bedrock:profile/a', '--base-model', 'claude-sonnet-4-5'];
    const extras = ['--header', 'X-Secret', '--header', 'X-Url: http://a', '--extra-body', '{"top_k": 1}'];
    const signing = ['--access-key-id', aws.access_key_id, '--region', aws.region];
    const bedrock = await cli.run(
      [...at('bedrock'), ...signing, ...profile, ...extras],
      `${aws.secret_access_key}\nhush\n`,
    );
    expect(bedrock).toMatchObject({ code: 0, out: expect.stringContaining('Context window: 200,000 (catalogue)') });
    expect(stack.model.requests[1]).toMatchObject({
      headers: { 'x-secret': 'hush', 'x-url': 'http://a' },
      body: { top_k: 1 },
    });
    expect(await cli.json(['provider', 'update', 'bedrock', '--no-header'])).toMatchObject({
      extra_header_names: [],
      extra_body_names: ['top_k'],
    });

    cli.write('account.json', `\ufeff${JSON.stringify(serviceAccount, null, 2).replaceAll('\n', '\r\n')}`);
    await cli.json([...at('vertex'), '--credentials', 'account.json', '--model', 'gemini-2.5-pro']);
    expect((await cli.run(['provider', 'models'])).out).toMatch(
      /vertex\/gemini-2.5-pro +1,048,576 .* 65,536 .*\$1.25 in/,
    );
    expect((await cli.run(['provider', 'add', 'none'])).err).toContain(ProviderType.options.join(', '));
  });
});

test("a provider's key is replaced, and its models are priced and added, each leaving the rest alone", async () => {
  const provider = { name: 'ours', type: 'anthropic', base_url: stack.model.url, api_key: 'outdated' };
  const { tenant, cli } = await newTenant({ provider: null });
  await tenant.http.call('createProvider', {
    body: { ...provider, models: [{ id: 'scripted-1', context_window: 9000 }] },
  });
  const update = ['provider', 'update', 'ours'];
  const price = ['--input-price', '3', '--output-price', '15'];

  await cli.json([...update, '--new-key', '--model', 'second'], `${stack.model.apiKey}\n`);
  expect(await cli.run([...update, ...price])).toMatchObject({ code: 1, err: expect.stringContaining('--model') });
  expect((await cli.json([...update, '--model', 'scripted-1', ...price])).models).toMatchObject([
    { id: 'scripted-1', context_window: 9000, price: { input: 3, output: 15 } },
    { id: 'second' },
  ]);
  stack.model.script(calls('get_time', {}), says('Noon.'));
  expect(await cli.json(['provider', 'test', 'ours'])).toMatchObject({ ok: true });
});

test("changing a model keeps its cache prices and a colleague's change, and copes with a stored repeat", async () => {
  const { tenant, cli } = await newTenant({ provider: null });
  const body = { name: 'ours', type: 'anthropic', base_url: stack.model.url };
  const { id } = await tenant.http.call('createProvider', { body });
  const stored = [{ id: 'a', price: { input: 1, output: 2, cache_read: 0.1 } }, { id: 'a' }];
  await stack.sql('UPDATE providers SET models = $2 WHERE id = $1', [id, JSON.stringify(stored)]);
  const update = ['provider', 'update', 'ours', '--model'];
  expect((await cli.json([...update, 'a', '--input-price', '3', '--output-price', '15'])).models).toEqual([
    { id: 'a', price: { input: 3, output: 15, cache_read: 0.1 } },
  ]);

  const slow = cli.start([...update, 'mine', '--new-key']);
  await slow.shows('from stdin');
  await tenant.http.call('updateProvider', { params: { id }, body: { models: ['theirs'] } });
  slow.child.stdin.end('a-new-key\n');
  expect(await slow.ended).toMatchObject({ code: 1, err: expect.stringContaining('models changed since you read it') });
  expect(await tenant.http.call('getProvider', { params: { id } })).toMatchObject({ models: [{ id: 'theirs' }] });

  expect((await cli.run(['tenant', 'update', 'x', '--sandbox', 'cpus=1,cpus=2'])).err).toContain('each limit once');
});
