import {
  bash,
  calls,
  closesEarly,
  cutBeforeSignature,
  cutInCall,
  endsWith,
  httpError,
  lengthStop,
  lengthStopInCall,
  PIXEL_PNG,
  refuses,
  says,
  silence,
  streamError,
  thinks,
  usage,
} from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack({
  settings: { PADDOCK_MODEL_ATTEMPTS: '3', PADDOCK_MODEL_IDLE_SECONDS: '2', PADDOCK_WORKER_CONCURRENCY: '1' },
});
const isSummary = (request) => request.system.includes('You summarise');
const noticeCodes = async (session) => (await session.events('notice')).map(({ code }) => code);

/** A tenant whose model is declared with this window, on a server that really has `actual`. */
async function tenantWithWindow(declared, actual = declared) {
  stack.model.contextWindow = declared;
  const tenant = await stack.tenant();
  stack.model.contextWindow = actual;
  return tenant;
}

describe('retries', () => {
  test('a short wait is honoured, visibly, while the only worker serves another session', async () => {
    stack.model.script(httpError(429, { headers: { 'retry-after': '2' } }));
    stack.model.respond(() => says('Hello.'));
    const tenant = await stack.tenant();
    const limited = await tenant.start('first');
    expect(await limited.next('session.error')).toMatchObject({
      error: { type: 'model_rate_limited_error', retry_status: { type: 'retrying' } },
    });
    await limited.next('session.status_rescheduled');
    const [{ lease_owner }] = await stack.sql('SELECT lease_owner FROM sessions WHERE id = $1', [limited.id]);
    expect(lease_owner).toBeNull();
    await (await tenant.start('second')).ended();

    expect(await limited.ended()).toMatchObject({ outcome: 'completed', steps: 1 });
    const [first, retried] = stack.model.requests.filter(({ messages }) => messages[0].text === 'first');
    expect(retried.arrivedAt - first.arrivedAt).toBeGreaterThanOrEqual(1990);
  });

  test('a wait of a day fails the turn and names the wait; one of minutes is parked and can be interrupted', async () => {
    stack.model.script(
      httpError(429, { headers: { 'retry-after': '86400' } }),
      httpError(429, { headers: { 'retry-after': '600' } }),
    );
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'failed', message: expect.stringContaining('86400 s') });
    await session.send('again');
    await session.next('session.status_rescheduled');
    expect(await session.http.call('getSession', { params: session.params })).toMatchObject({ status: 'rescheduling' });
    await session.interrupt();
    expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
  });

  test('an overloaded provider is tried a bounded number of times, and the session goes on afterwards', async () => {
    stack.model.script(httpError(529), httpError(529), httpError(529), says('Back.'));
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'failed', message: expect.stringContaining('3 attempts') });
    const errors = await session.events('session.error');
    expect(errors.map(({ error }) => `${error.type} ${error.retry_status.type}`)).toEqual([
      'model_overloaded_error retrying',
      'model_overloaded_error retrying',
      'model_overloaded_error exhausted',
    ]);
    await session.send('again');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  });

  test.each([
    ['an error event', streamError()],
    ['silence', silence()],
    ['a close with no final event', closesEarly()],
    ['a cut in the middle of a call', cutInCall('bash', { command: 'touch half-a-command' })],
    ['a cut before a signature', cutBeforeSignature('Hmm.')],
  ])('text followed by %s is discarded, and the request is made again', async (_name, fault) => {
    stack.model.script([says('Wrong half'), fault], says('Whole.'));
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect((await session.events('span.model_request_end')).map(({ paddock }) => paddock.discarded)).toEqual([
      true,
      false,
    ]);
    expect((await session.events()).filter(({ type }) => type.startsWith('agent.'))).toMatchObject([
      { content: [{ text: 'Whole.' }] },
    ]);
    expect(stack.model.requests[1].messages).toHaveLength(1);
  });

  test('a reply that Gemini ends abnormally is asked for again, and then fails the turn with its reason', async () => {
    stack.model.script(
      ...['OTHER', 'MALFORMED_RESPONSE', 'UNEXPECTED_TOOL_CALL'].map((reason) => [says('So'), endsWith(reason)]),
    );
    const session = await (await stack.tenant({ provider: 'google' })).start('go');
    expect(await session.ended()).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining('UNEXPECTED_TOOL_CALL'),
    });
    expect(await session.events('agent.message')).toEqual([]);
  });

  test("a refusal's category reaches the client", async () => {
    stack.model.script(refuses('', { category: 'cyber', explanation: 'Not that.' }));
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({
      outcome: 'refused',
      message: 'The model refused to answer (cyber). Not that.',
    });
    expect(await session.next('session.status_idle')).toMatchObject({
      stop_reason: { type: 'refusal' },
      stop_details: { type: 'refusal', category: 'cyber', explanation: 'Not that.' },
    });
  });

  test('a spend cap is not waited out: the turn goes on with the fallback model, and the next starts afresh', async () => {
    const details = { error_code: 'enforced_spend_limit_reached' };
    const capped = httpError(429, {
      body: JSON.stringify({ error: { type: 'rate_limit_error', message: 'Over.', details } }),
    });
    stack.model.script([thinks('Hmm.'), bash('true')], capped, bash('true'), says('Done.'), says('Back.'));
    const tenant = await stack.tenant();
    await tenant.http.call('createProvider', { body: stack.model.provider('deepseek') });
    const session = await tenant.start('go', {
      agent: await tenant.agent({ paddock: { fallback_models: ['deepseek/scripted-1'] } }),
    });
    expect(await session.ended()).toMatchObject({ outcome: 'completed', steps: 3 });
    expect(await session.events('turn.model_changed')).toMatchObject([
      { from: 'anthropic/scripted-1', to: 'deepseek/scripted-1', reason: expect.stringContaining('lack of credit') },
    ]);
    await session.send('again');
    await session.ended();
    expect(stack.model.requests.map(({ format }) => format)).toEqual([
      'anthropic',
      'anthropic',
      'deepseek',
      'deepseek',
      'anthropic',
    ]);
    const { data } = await tenant.http.call('listAgents');
    const body = { paddock: { fallback_models: ['deepseek/none'] } };
    expect((await tenant.http.refusal('updateAgent', { params: { id: data[0].id }, body })).message).toContain(
      'fallback_models[0]',
    );
  });

  test('a wrong key is not retried, and appears in no event or log line', async () => {
    const { http, ...tenant } = await stack.tenant({ provider: null });
    await http.call('createProvider', {
      body: { ...stack.model.provider('openai'), api_key: 'sk-wrong-key-0123456789' },
    });
    const run = await http.call('createRun', { body: { goal: 'go', wait: true } });
    expect(run.status).toBe('failed');
    expect(stack.model.rejections.splice(0)).toHaveLength(1);
    const stored = await stack.sql('SELECT body::text, private::text FROM events WHERE tenant_id = $1', [tenant.id]);
    expect(JSON.stringify([run, stored, stack.worker.output, stack.gateway.output])).not.toContain('sk-wrong-key');
  });
});

describe('histories that a provider may refuse', () => {
  test('signed reasoning survives a restart, and is left out for another model', async () => {
    stack.model.script([thinks('Secret plan.'), bash('true')], says('One.'), says('Two.'), says('Three.'));
    const tenant = await stack.tenant();
    const session = await tenant.startAsking('go');
    const approval = await session.approval();
    await stack.worker.killAndReplace();
    await session.decide(approval, 'allow');
    await session.ended();
    expect(stack.model.requests[1].messages[1].reasoning).toEqual(['Secret plan.']);
    expect(JSON.stringify(await session.events())).not.toContain(
      stack.model.requests[1].body.messages[1].content[0].signature,
    );

    const { data } = await tenant.http.call('listProviders');
    await tenant.http.call('deleteProvider', { params: { id: data[0].id } });
    await tenant.http.call('createProvider', { body: stack.model.provider('google', 'anthropic') });
    await session.send('again');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests[2]).toMatchObject({ format: 'google' });
    expect(stack.model.requests[2].messages[1].reasoning).toEqual([]);
  });

  test('after a signature error the request is made once more without reasoning', async () => {
    const invalid = httpError(400, { message: 'messages.1.content.0: Invalid `signature` in `thinking` block' });
    stack.model.script([thinks('Plan.'), bash('true')], invalid, says('Fine.'));
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests.slice(1).map(({ messages }) => messages[1].reasoning)).toEqual([['Plan.'], []]);
  });

  test('Claude, which binds its thinking to the prompt, is refused nothing after a change of mode', async () => {
    const tenant = await stack.tenant({ provider: null });
    await tenant.http.call('createProvider', {
      body: { ...stack.model.provider('anthropic'), models: ['claude-opus-5-5'] },
    });
    stack.model.script([thinks('One.'), says('Hi.')], [thinks('Two.'), bash('true')], says('Done.'));
    const session = await tenant.start('go');
    await session.ended();
    await session.send('look', { mode: 'read_only' });
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests[2].messages.flatMap(({ reasoning }) => reasoning)).toEqual(['Two.']);
  });

  test('a reply of reasoning alone and a command with no output leave a valid history', async () => {
    stack.model.script(bash('true'), thinks('Nothing to say.'), says('Hello.'));
    const session = await (await stack.tenant()).start('go');
    await session.ended();
    await session.send('hi');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(await noticeCodes(session)).toContain('empty_reply');
  });

  test('a call that is cut off never runs, and three in a row end the turn', async () => {
    const cut = lengthStopInCall('write', { file_path: 'big', content: 'x'.repeat(200) });
    stack.model.script(cut, cut, cut, says('Smaller.'));
    const session = await (await stack.tenant()).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'failed', message: expect.stringContaining('cut off') });
    expect(stack.model.requests[1].messages.at(-1).results[0].text).toContain('cut off by the output limit');
    expect(await session.file('big')).toBeNull();
    await session.send('try smaller');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
  });

  test('images that the provider has taken stay when it refuses a later image or result', async () => {
    const imagesIn = ({ messages }) => messages.flatMap(({ images }) => images).length;
    stack.model.respond((request) => {
      if (imagesIn(request) > 1 || JSON.stringify(request.messages).includes('POISON'))
        return httpError(400, { message: 'Refused' });
      return request.messages.at(-1).text === 'run' ? bash('echo POI"SON"') : says('Fine.');
    });
    const session = await (await stack.tenant()).session();
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL_PNG } };
    for (const block of [image, image, { type: 'text', text: 'run' }]) {
      await session.post({ type: 'user.message', content: [block] });
      expect([(await session.ended()).outcome, imagesIn(stack.model.requests.at(-1))]).toEqual(['completed', 1]);
    }
  });

  test('an image, a result or a message that the provider refuses does not block the session', async () => {
    const poisoned = (request) =>
      JSON.stringify(request.messages).includes('POISON') || request.messages.some(({ images }) => images.length > 0);
    stack.model.respond((request) => {
      if (poisoned(request)) return httpError(400, { message: 'Content refused' });
      return request.messages.at(-1).text === 'run' ? bash('echo POI"SON"') : says('Fine.');
    });
    const session = await (await stack.tenant()).session();
    const outcome = async () => (await session.ended()).outcome;
    await session.post({
      type: 'user.message',
      content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL_PNG } }],
    });
    expect(await outcome()).toBe('completed');
    await session.send('run');
    expect(await outcome()).toBe('completed');
    await session.send('POISON');
    expect(await outcome()).toBe('failed');
    await session.send('hello');
    expect(await outcome()).toBe('completed');
    const before = stack.model.requests.length;
    await session.send('hello again');
    expect(await outcome()).toBe('completed');
    expect(stack.model.requests).toHaveLength(before + 1);
  });
});

describe('the context window', () => {
  test('a long turn is compacted, and a new worker goes on from the summary', async () => {
    let steps = 0;
    stack.model.respond((request) => {
      if (isSummary(request)) return says('SUMMARY: counting.');
      return ++steps <= 8
        ? bash(`cd /tmp; seq ${steps}000 ${steps}999`)
        : steps === 10
          ? bash('pwd')
          : says('Counted.');
    });
    const session = await (await tenantWithWindow(8000)).start('count');
    expect(await session.ended()).toMatchObject({ outcome: 'completed', steps: 9 });
    expect((await session.events('agent.thread_context_compacted')).length).toBeGreaterThan(0);
    const before = stack.model.requests.at(-1).messages;

    await stack.worker.killAndReplace();
    const resumed = stack.model.nextRequest();
    await session.send('where are you?');
    await session.ended();
    expect(before[0].text).toContain('SUMMARY: counting.');
    expect((await resumed).messages.slice(0, before.length)).toEqual(before);
    expect((await session.results()).at(-1).text).toContain('/tmp');
  });

  test("a compaction keeps the turn's own request word for word, and takes no summary that was cut off", async () => {
    const summaries = [httpError(529, { headers: { 'retry-after': '0' } }), [says('HALF A SUMM'), lengthStop()]];
    let steps = 0;
    stack.model.respond((request) => {
      if (isSummary(request)) return summaries.shift() ?? says('SUMMARY: counting.');
      return ++steps <= 8 ? bash(`seq ${steps}000 ${steps}999`) : says('Counted.');
    });
    const request = 'Count, and leave src/tax.ts alone.';
    const session = await (await tenantWithWindow(8000)).start(request);
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect((await session.events('agent.thread_context_compacted')).length).toBeGreaterThan(1);
    const asked = stack.model.requests.filter((each) => !isSummary(each));
    expect(asked.map(({ messages }) => messages[0].text.split(request).length - 1)).toEqual(Array(9).fill(1));
    const summarised = asked.map(({ messages }) => messages[0].text).filter((text) => text !== request);
    expect(summarised.filter((text) => !text.includes('SUMMARY: counting.'))).toEqual([]);
  });

  test('a result or a message larger than the window is shown as head and tail', async () => {
    stack.model.script(bash('seq 1 6000'));
    stack.model.respond(() => says('Seen.'));
    const session = await (await tenantWithWindow(8000)).start('go');
    await session.ended();
    expect(stack.model.requests[1].messages.at(-1).results[0].text).toMatch(/^1\n2\n[^]*left out[^]*6000/);
    await session.send(`START ${'😀'.repeat(100_000)} END`);
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests.at(-1).messages.at(-1).text).toMatch(/START 😀[^]*left out[^]*😀 END$/u);
    expect(await noticeCodes(session)).toContain('context_shortened');
  });

  test('a window that is smaller than declared is found by its errors', async () => {
    stack.model.script(calls('bash', { command: 'seq 1 5000' }));
    stack.model.respond(() => says('Seen.'));
    const session = await (await tenantWithWindow(200_000, 7000)).start('go');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.rejections.splice(0).length).toBeGreaterThan(0);
  });

  test.each([
    { declared: 8000, most: 0 },
    { declared: 200_000, most: 3 },
  ])(
    'a prompt that can never fit fails soon and names the cause, with $declared tokens declared',
    async ({ declared, most }) => {
      const tenant = await tenantWithWindow(declared, 8000);
      const session = await tenant.start('go', { agent: await tenant.agent({ system: 'word '.repeat(7500) }) });
      expect(await session.next('session.error')).toMatchObject({
        error: { type: 'compaction_limit_reached_error', message: expect.stringMatching(/system prompt/) },
      });
      expect(stack.model.rejections.splice(0).length).toBeLessThanOrEqual(most);
    },
  );

  test('a server that reads far less than it was sent is reported', async () => {
    stack.model.script([says('Hm.'), usage({ input: 4000, output: 1 })]);
    const session = await (await stack.tenant({ provider: 'openai_compatible' })).start('word '.repeat(9600));
    await session.ended();
    expect((await session.events('notice')).at(-1)).toMatchObject({
      code: 'input_truncated',
      message: expect.stringContaining('4000'),
    });
  });
});

describe('the output limit', () => {
  test("is the model's own cap, and a reply that thinks up to it is not asked for in the same way again", async () => {
    const tenant = await stack.tenant({ provider: null });
    await tenant.http.call('createProvider', {
      body: { ...stack.model.provider('bedrock'), models: ['global.anthropic.claude-opus-5-5'] },
    });
    stack.model.script([thinks('On and on.'), lengthStop()], says('Done.'));
    const agent = await tenant.agent({ model: { id: 'global.anthropic.claude-opus-5-5', effort: 'max' } });
    expect(await (await tenant.start('go', { agent })).ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests.map(({ body }) => [body.max_tokens, body.output_config.effort])).toEqual([
      [128_000, 'max'],
      [128_000, 'xhigh'],
    ]);
    expect(stack.model.requests[1].messages[0].text).toContain('your thinking used up');
  });

  test.each([
    ['openai_compatible', { maxOutputTokens: 4096 }],
    ['vllm', { contextWindow: 12_000 }],
  ])('is lowered to what %s takes with %j, though nothing had told of that', async (provider, limits) => {
    const tenant = await stack.tenant({ provider });
    Object.assign(stack.model, limits).script(bash('true'), says('Done.'));
    expect(await (await tenant.start('go')).ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.rejections.splice(0)).toHaveLength(1);
  });
});

describe('usage', () => {
  test.each([
    ['anthropic', { id: 'claude-sonnet-4-5' }, 0.03315],
    ['anthropic', { id: 'claude-sonnet-4-5', price: { input: 3, output: 15 } }, 0.03315],
    ['google', { id: 'gemini-2.5-pro' }, 0.01385],
  ])('%s %j is priced with its cache rates, and can have a budget', async (type, model, cost_usd) => {
    const tenant = await stack.tenant({ provider: null });
    await tenant.http.call('createProvider', { body: { ...stack.model.provider(type), models: [model] } });
    stack.model.script([says('Hi.'), usage({ input: 1000, cacheRead: 100_000, output: 10 })]);
    expect(await tenant.http.call('createRun', { body: { goal: 'go', max_cost_usd: 1, wait: true } })).toMatchObject({
      cost_usd,
    });
  });

  test.each(['anthropic', 'openai'])(
    'cached tokens are counted once and priced as cached, from %s',
    async (provider) => {
      stack.model.script([says('Hi.'), usage({ input: 100, cacheRead: 9000, cacheWrite: 0, output: 10 })]);
      const session = await (await stack.tenant({ provider })).start('go');
      expect(await session.ended()).toMatchObject({
        usage: { input_tokens: 100, cache_read_input_tokens: 9000, cache_creation_input_tokens: 0, output_tokens: 10 },
        cost_usd: 0.00315,
      });
    },
  );

  test('usage that is not reported is estimated and marked, never zero', async () => {
    stack.model.script([says('Hi.'), usage(null)]);
    const session = await (await stack.tenant({ provider: 'openai_compatible' })).start('go');
    const { model_usage, paddock } = await session.next('span.model_request_end');
    expect(paddock.estimated).toBe(true);
    expect(Math.min(model_usage.input_tokens, model_usage.output_tokens, paddock.cost_usd)).toBeGreaterThan(0);
  });
});
