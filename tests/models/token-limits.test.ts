import { bash, calls, httpError, lengthStop, says, thinks, usage } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const isSummary = (request) => request.system.includes('You summarise');

/** Creates a tenant whose model has the `declared` context window, on a server whose real window is `actual`. */
async function tenantWithWindow(declared, actual = declared) {
  stack.model.contextWindow = declared;
  const tenant = await stack.tenant();
  stack.model.contextWindow = actual;
  return tenant;
}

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
    expect(await session.events('notice')).toContainEqual(expect.objectContaining({ code: 'context_shortened' }));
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
  ])('is lowered to what %s takes with %j, though no listing reported that limit', async (provider, limits) => {
    const tenant = await stack.tenant({ provider });
    Object.assign(stack.model, limits).script(bash('true'), says('Done.'));
    expect(await (await tenant.start('go')).ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.rejections.splice(0)).toHaveLength(1);
  });
});
