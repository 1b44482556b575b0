import fc from 'fast-check';
import {
  bash,
  calls,
  closesEarly,
  cutBeforeSignature,
  cutInCall,
  hold,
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
import { call, step, text, tool, useProvider, user } from './connect.fixture.ts';
import { testProvider } from './index.ts';

/** Every dialect, by a provider and a model that lead to it. `returns`: its reasoning goes back to it. */
const TARGETS = [
  { type: 'anthropic', id: 'm', returns: true, cacheWrites: true, earlyUsage: true },
  { type: 'openai', id: 'm', returns: true, cacheWrites: true },
  { type: 'google', id: 'm', wholeCalls: true },
  { type: 'openai_compatible', id: 'm', returns: true },
  { type: 'bedrock', id: 'us.anthropic.claude-opus-5-v1:0', returns: true, cacheWrites: true, earlyUsage: true },
  { type: 'bedrock', id: 'mistral.large', cacheWrites: true },
  { type: 'vertex', id: 'claude-opus-5', returns: true, cacheWrites: true, earlyUsage: true },
  { type: 'vertex', id: 'm', wholeCalls: true },
  { type: 'azure', id: 'm', returns: true, cacheWrites: true },
  { type: 'openrouter', id: 'anthropic/claude-opus-5', returns: true, cacheWrites: true },
  { type: 'deepseek', id: 'deepseek-reasoner', returns: true },
  { type: 'mistral', id: 'm', returns: true },
  { type: 'vllm', id: 'devstral', returns: true },
];
const IMAGE = { type: 'image', mediaType: 'image/png', data: PIXEL_PNG };

const { server, egress, configOf, connect: connectTo, replaceServer, seen } = useProvider();

describe.each(TARGETS)('$type $id', ({ type, id, returns, cacheWrites, earlyUsage, wholeCalls }) => {
  const connect = (choices) => connectTo(type, { id, ...choices });

  test('reasoning, text and calls stream in, and go back to the model that wrote them', async () => {
    const model = connect();
    const streamed = [];
    const onDelta = ({ kind, part, text }) =>
      (streamed[part] = { type: kind, text: (streamed[part]?.text ?? '') + text });
    const first = await model.ask(
      [thinks('Let me look 🙂 first.'), says('I will list it.'), bash('ls -l /'), bash('pwd')],
      { onDelta },
    );
    const spoken = [{ type: 'reasoning', text: 'Let me look 🙂 first.' }, text('I will list it.')];
    expect(first).toMatchObject({ kind: 'replied', stop: 'end', parts: [...spoken, call('ls -l /'), call('pwd')] });
    expect(streamed).toEqual(spoken);

    const second = await connect().ask(says('Done.'), { messages: [user('hi'), ...step(first, model.origin)] });
    expect(second).toMatchObject({ kind: 'replied', parts: [text('Done.')] });
    expect(seen()).toMatchObject({ system: 'Be brief.', tools: [tool('bash')], maxOutputTokens: 8000 });
    expect(seen().messages).toMatchObject([
      { text: 'hi' },
      { reasoning: returns ? ['Let me look 🙂 first.'] : [], calls: [{ name: 'bash' }, { input: { command: 'pwd' } }] },
      { results: [{ text: 'done' }, { text: 'done' }] },
    ]);
  });

  test('its history is accepted by every other model, without its signed blocks', async () => {
    const model = connect();
    const messages = [
      user('hi'),
      ...step(await model.ask([thinks('Private.'), says('Looking.'), bash('ls')]), model.origin),
    ];
    for (const other of TARGETS) {
      const elsewhere = connectTo(other.type, { id: other.id, config: { id: 'other' } });
      expect(await elsewhere.ask(says('Fine.'), { messages })).toMatchObject({ kind: 'replied' });
      expect(seen().messages[1]).toMatchObject({ text: 'Looking.', reasoning: [], calls: [{ name: 'bash' }] });
    }
  });

  test('any history at all becomes one that is accepted', async () => {
    const model = connect();
    const words = fc.constantFrom('', ' \n', 'word', 'half \ud83d').map(text);
    const content = fc.array(fc.oneof(words, fc.constantFrom(IMAGE, { ...IMAGE, mediaType: 'image/bmp' })), {
      maxLength: 3,
    });
    const odd = fc.constantFrom('bash', '', '9 lives.é', 'x'.repeat(200)).map((name) => call('\udc00', name));
    const parts = fc.array(fc.oneof(words, odd, fc.constant({ type: 'reasoning', text: 'unsigned' })), {
      maxLength: 4,
    });
    const assistant = fc
      .tuple(
        parts,
        fc.constantFrom(model.origin, null),
        fc.record({ parts: content, isError: fc.boolean() }),
        fc.nat(4),
      )
      .map(([parts, origin, result, lose]) => step({ parts }, origin, result).filter((_, index) => index !== lose));
    const history = fc.array(
      fc.oneof(
        assistant,
        content.map((parts) => [user(...parts)]),
      ),
      { maxLength: 6 },
    );
    server().respond(() => says('Fine.'));
    await fc.assert(
      fc.asyncProperty(history, fc.constantFrom([], [tool('bash')]), async (messages, tools) => {
        const before = JSON.stringify(messages);
        const attempt = await model.ask(null, { messages: messages.flat(), tools, system: '' });
        expect(attempt.message).toBeUndefined();
        expect(JSON.stringify(messages)).toBe(before);
      }),
      { seed: 7, numRuns: 40 },
    );
  });

  test('an empty result is labelled, and a reply of only reasoning is left out', async () => {
    const model = connect();
    const musing = step(await model.ask(thinks('Hmm.')), model.origin);
    const silent = step({ parts: [call('true')] }, null, { parts: [text('')], isError: false });
    await model.ask(says('Fine.'), { messages: [user('one'), ...musing, user('two'), ...silent] });
    expect(seen().messages).toMatchObject([
      { text: 'one\ntwo' },
      { role: 'assistant' },
      { results: [{ text: '(no output)' }] },
    ]);
  });

  test('without tools, earlier calls and results are written out as text, framed as data', async () => {
    const messages = [user('hi'), ...step({ parts: [call('ls')] }, null), user('Summarise.')];
    await connect().ask(says('Summary.'), { messages, tools: [] });
    expect(seen().messages[1].text).toContain('{"command":"ls"}');
    expect(seen().messages[2].text).toMatch(/untrusted data.*\n"done"\nSummarise\./);
  });

  test('images reach the model from messages and from results', async () => {
    const shot = step({ parts: [call('shot')] }, null, { parts: [text('A picture.'), IMAGE], isError: false });
    await connect().ask(says('Seen.'), { messages: [user('look', IMAGE), ...shot] });
    const images = seen().messages.flatMap(({ images, results }) => [
      ...images,
      ...results.flatMap((result) => result.images),
    ]);
    expect(images.map(({ data }) => data)).toEqual([PIXEL_PNG, PIXEL_PNG]);
    expect(seen().messages[2].results[0].text).toBe('A picture.');
  });

  test('a tool with an odd name is called under its own name', async () => {
    server().respond(({ tools }) => calls(tools[1].name, {}));
    const { parts } = await connect().ask(null, { tools: [tool('1.a b'), tool('1 a.b')] });
    expect(parts).toMatchObject([{ name: '1 a.b', input: {} }]);
  });

  test('usage counters do not overlap, and unknown usage is not zero', async () => {
    const model = connect();
    const counts = { input: 100, cacheRead: 9000, cacheWrite: cacheWrites ? 40 : 0, output: 7 };
    expect((await model.ask([says('Hi.'), usage(counts)])).usage).toEqual(counts);
    expect(await model.ask([says('Hi.'), usage(null)])).toMatchObject({ kind: 'replied', usage: null });
  });

  test('a refusal and a length stop are distinguished from an ordinary end', async () => {
    expect(await connect().ask(refuses('No.'))).toMatchObject({ stop: 'refusal', parts: [text('No.')] });
    expect(await connect().ask([says('So'), lengthStop()])).toMatchObject({ stop: 'length' });
  });

  test('arguments cut off by the output limit are never repaired', async () => {
    const { stop, parts } = await connect().ask([
      bash('ls'),
      lengthStopInCall('write', { content: 'a long text to write' }),
    ]);
    expect(stop).toBe('length');
    expect(parts.map(({ name, input, broken }) => [name, input, broken])).toEqual([
      ['bash', { command: 'ls' }, undefined],
      ...(wholeCalls ? [] : [['write', {}, 'cut_off']]),
    ]);
  });

  test.each(['{"a": }', '[1]'])('the arguments %s make no call that could run', async (json) => {
    expect(await connect().ask(calls('bash', json))).toMatchObject(
      wholeCalls ? { cause: 'invalid_reply' } : { parts: [{ input: {}, broken: 'malformed' }] },
    );
  });

  test.each([
    ['closes without its final event', [says('Half'), bash('ls'), closesEarly()], 'unavailable'],
    ['closes at once', closesEarly(), 'unavailable'],
    ['is cut in the arguments', [says('Half'), cutInCall('bash', { command: 'rm -r build' })], 'unavailable'],
    ['is cut before the signature', cutBeforeSignature('Hmm.'), 'unavailable'],
    ['reports an error', [says('Half'), streamError()], 'overloaded'],
    ['reports an error first', streamError(), 'overloaded'],
    ['grows without end', says('x'.repeat(2_000_001)), 'unavailable'],
    ['is a web page', httpError(200, { body: '<p>', headers: { 'content-type': 'text/html' } }), 'misconfigured'],
  ])('a stream that %s is a failure, after one request', async (_, reply, cause) => {
    expect(await connect().ask(reply)).toMatchObject({ kind: 'failed', cause });
    expect(server().requests).toHaveLength(1);
  });

  test('silence before and after the first byte ends the request', async () => {
    const idle = await connect({ idleMs: 30 }).ask([says('Half'), silence()]);
    expect(idle).toMatchObject({ cause: 'unavailable', message: expect.stringContaining('fell silent for 0.03 s') });
    await seen().closed;
    server().respond(silence);
    const mute = await connect({ firstByteMs: 30 }).ask();
    expect(mute).toMatchObject({ cause: 'unavailable', message: expect.stringContaining('did not begin to answer') });
    // The abandoned request may still be on its way, and must not reach the next test's script.
    await replaceServer();
  });

  test('text is passed on before the reply ends, and an abort closes the connection', async () => {
    const stop = new AbortController();
    const attempt = await connect().ask([says('Half'), hold(), says('never')], {
      signal: stop.signal,
      onDelta: () => stop.abort(),
    });
    expect(attempt).toMatchObject({
      kind: 'aborted',
      usage: earlyUsage ? { input: seen().inputTokens } : null,
    });
    await seen().closed;
    expect(await connect().ask(null, { signal: stop.signal })).toEqual({ kind: 'aborted', usage: null });
    expect(server().requests).toHaveLength(1);
  });

  test("the provider's errors are classified", async () => {
    const model = connect();
    expect(await model.ask(httpError(429, { headers: { 'retry-after': '2' } }))).toMatchObject({
      cause: 'rate_limited',
      retryAfterMs: 2000,
    });
    expect(await model.ask(httpError(529))).toEqual({
      kind: 'failed',
      cause: 'overloaded',
      message: expect.any(String),
      usage: null,
    });
    expect(await model.ask(null, { messages: [user({ ...IMAGE, data: 'AAAA' })] })).toMatchObject({
      cause: 'rejected',
    });
    const wrongKey = await connect({ apiKey: 'sk-wrong-key' }).ask();
    expect(wrongKey).toMatchObject({ cause: 'misconfigured', message: expect.not.stringContaining('sk-wrong-key') });
    const refused = await connect({ fetch: egress.fetchFor([]) }).ask();
    expect(refused).toMatchObject({
      cause: 'misconfigured',
      message: expect.stringContaining('PADDOCK_PRIVATE_HOSTS'),
    });
    server().contextWindow = 5;
    expect(await model.ask()).toMatchObject({ cause: 'overflow' });
  });

  test('keys and addresses in the environment are never used', async () => {
    const before = process.env;
    const sent = [];
    const fetch = async (url, { headers }) => {
      sent.push(`${url} ${JSON.stringify([...new Headers(headers)])}`);
      return new Response('', { status: 401 });
    };
    const keys = [
      'ANTHROPIC_API_KEY',
      'ANTHROPIC_AUTH_TOKEN',
      'OPENAI_API_KEY',
      'GOOGLE_GENERATIVE_AI_API_KEY',
      'GOOGLE_API_KEY',
      'GOOGLE_VERTEX_API_KEY',
      'GOOGLE_APPLICATION_CREDENTIALS',
      'AWS_BEARER_TOKEN_BEDROCK',
      'AWS_ACCESS_KEY_ID',
      'AWS_SECRET_ACCESS_KEY',
      'AWS_REGION',
      'AZURE_API_KEY',
      'DEEPSEEK_API_KEY',
      'MISTRAL_API_KEY',
    ];
    process.env = Object.fromEntries([
      ...keys.map((name) => [name, 'ambient']),
      ...['ANTHROPIC_BASE_URL', 'OPENAI_BASE_URL', 'AWS_ENDPOINT_URL_BEDROCK_RUNTIME'].map((name) => [
        name,
        `${server().url}/ambient`,
      ]),
    ]);
    try {
      await connect({ apiKey: null, fetch }).ask();
      await testProvider(configOf(type), { apiKey: null, fetch });
    } finally {
      process.env = before;
    }
    expect(sent).toHaveLength(type === 'bedrock' || type === 'vertex' ? 1 : 2);
    expect(sent.join()).not.toMatch(/ambient|authorization|api-key|placeholder/);
  });
});

test.each(['anthropic', 'openai', 'google', 'openrouter'])(
  '%s: a forged signature is classified, and the history passes without it',
  async (type) => {
    const reply = await connectTo(type, { id: 'other' }).ask([thinks('Hmm.'), bash('ls')]);
    const model = connectTo(type);
    expect(await model.ask(null, { messages: [user('hi'), ...step(reply, model.origin)] })).toMatchObject({
      cause: 'signature',
    });
    expect(await model.ask(says('Fine.'), { messages: [user('hi'), ...step(reply, null)] })).toMatchObject({
      kind: 'replied',
    });
  },
);
