import { pngOf } from './conversation/images.ts';
import { hold, PIXEL_PNG, says, ScriptedModel } from './index.ts';

let model;
beforeAll(async () => (model = await ScriptedModel.start({ contextWindow: 2000 })));
beforeEach(() => model.reset());
afterAll(() => model.close());

function post(path, body) {
  const key = model.apiKey;
  const headers = { 'x-api-key': key, 'x-goog-api-key': key, authorization: `Bearer ${key}` };
  return fetch(model.url + path, {
    method: 'POST',
    headers,
    body: JSON.stringify({ model: 'm', stream: true, ...body }),
  });
}

const user = (content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const use = (id, name = 'bash') => ({ type: 'tool_use', id, name, input: {} });
const result = (id, content = 'ok') => ({ type: 'tool_result', tool_use_id: id, content });
const text = (words, fields) => ({ type: 'text', text: words, ...fields });
const png = (data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data } });
const hi = user('hi');
const anthropic = (...messages) => ['/v1/messages', { max_tokens: 9, tools: [{ name: 'bash' }], messages }];
const responses = (...input) => ['/v1/responses', { input }];
const chat = (...messages) => ['/v1/chat/completions', { messages }];
const gemini = (...parts) => [
  '/v1beta/models/m:streamGenerateContent',
  {
    contents: [
      { role: 'user', parts: [{ text: 'hi' }] },
      { role: 'model', parts },
    ],
  },
];

test.each([
  ['need their results', anthropic(hi, assistant(use('a')), hi)],
  ['need their results', anthropic(hi, assistant(text('x')), user([result('a')]))],
  ['in order', anthropic(hi, assistant(use('a'), use('b')), user([result('b'), result('a')]))],
  ['must come first', anthropic(hi, assistant(use('a')), user([text('x'), result('a')]))],
  ['result must not be empty', anthropic(hi, assistant(use('a')), user([result('a', [])]))],
  ['must be unique', anthropic(hi, assistant(use('a'), use('a')), user([result('a'), result('a')]))],
  ['the id', anthropic(hi, assistant(use('a:1')), user([result('a:1')]))],
  ['the name', anthropic(hi, assistant(use('a', 'my tool')), user([result('a')]))],
  ['non-whitespace', anthropic(user([text('x'), text(' ')]))],
  ['must not be empty', anthropic(hi, assistant(), hi)],
  ['must not end', anthropic(hi, assistant(text('x')))],
  ['surrogate', anthropic(user('\ud83d'))],
  ['signature', anthropic(hi, assistant({ type: 'thinking', thinking: 'x' }, text('x')), hi)],
  ['cache_control', anthropic(user(Array(5).fill(text('x', { cache_control: { type: 'ephemeral' } }))))],
  ['image', anthropic(user([png(PIXEL_PNG.slice(0, 64))]))],
  ['8000 pixels', anthropic(user([png(pngOf(8001, 1).toString('base64'))]))],
  ['2000 pixels', anthropic(user([png(pngOf(1, 2001).toString('base64')), ...Array(20).fill(png(PIXEL_PNG))]))],
  ['too many images', anthropic(user(Array(101).fill(png(PIXEL_PNG))))],
  ['5 MB', anthropic(user([png(pngOf(1200, 1200, 1).toString('base64'))]))],
  ['too long', anthropic(user('x'.repeat(9000)))],
  ['not persisted', responses(hi, { type: 'reasoning', id: 'rs_1' })],
  ['could not be verified', responses(hi, { type: 'reasoning', id: 'rs_1', encrypted_content: 'x' })],
  ['need their results', responses(hi, { type: 'function_call_output', call_id: 'a', output: 'ok' })],
  [
    'arguments',
    chat(hi, { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'bash', arguments: '{"a' } }] }),
  ],
  ['alternate', chat(hi, hi)],
  ['missing a thought_signature', gemini({ functionCall: { name: 'bash' } })],
  ['Corrupted', gemini({ functionCall: { name: 'bash' }, thoughtSignature: 'x' })],
])('a bad request is refused: %s', async (reason, request) => {
  model.respond(() => says('Accepted.'));
  const response = await post(...request);
  expect((await response.json()).error.message).toContain(reason);
  expect(model.rejections).toMatchObject([{ status: response.status }]);
  expect(model.requests).toEqual([]);
});

test('a script that has run out is an error that no client retries', async () => {
  const response = await post(...anthropic(user([png(PIXEL_PNG)])));
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining('THE SCRIPT RAN OUT')]);
});

test('a held reply sends its first part, lets others pass, and ends when it is released', async () => {
  const gate = hold();
  model.script([says('first'), gate, says('second')]);
  model.respond(({ messages }) => says(`echo:${messages[0].text}`));
  const arrival = model.nextRequest();
  const body = (await post(...chat(hi))).body.pipeThrough(new TextDecoderStream());
  await gate.reached;
  expect(await arrival).toBe(await model.requestAt(0));
  expect(await (await post(...chat(user('other')))).text()).toContain('echo:other');

  const chunks = [];
  for await (const chunk of body) {
    chunks.push(chunk);
    gate.release();
  }
  expect(chunks[0]).not.toContain('second');
  expect(chunks.join('')).toMatch(/first.*second.*\[DONE]/s);
});
