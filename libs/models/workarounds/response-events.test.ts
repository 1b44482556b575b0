import { call, step, text, useProvider, user } from '../connect.fixture.ts';

const { connect } = useProvider();

// The events have the fields that llama.cpp 9222 sends.
const created = { type: 'response.created', response: { id: 'resp_1', object: 'response', status: 'in_progress' } };
const message = { type: 'message', id: 'msg_1', role: 'assistant', content: [] };
const called = (id, args) => ({ type: 'function_call', call_id: id, name: 'bash', arguments: args });
const begun = (item) => ({ type: 'response.output_item.added', item: { ...item, status: 'in_progress' } });
const done = (item) => ({ type: 'response.output_item.done', item: { ...item, status: 'completed' } });
const delta = (kind, item_id, words) => ({ type: `response.${kind}.delta`, item_id, delta: words });
const completed = (output_tokens) => ({
  type: 'response.completed',
  response: {
    status: 'completed',
    usage: { input_tokens: 116, output_tokens, input_tokens_details: { cached_tokens: 115 } },
  },
});

function llama(...events) {
  const bodies = [];
  const fetch = async (_url, { body }) => {
    bodies.push(JSON.parse(body));
    const frames = [created, ...events].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    return new Response(frames.join(''), { headers: { 'content-type': 'text/event-stream' } });
  };
  return { ...connect('openai', { fetch }), bodies };
}

const SAYS_ONCE = [begun(message), delta('output_text', 'msg_1', 'Once'), done(message)];

test('text and two calls are read from events that have no index, and calls that have no id', async () => {
  const [ls, pwd] = ['{"command": "ls"}', '{"command": "pwd"}'];
  const attempt = await llama(
    begun(message),
    delta('output_text', 'msg_1', 'Looking.'),
    begun(called('fc_1', '')),
    delta('function_call_arguments', 'fc_1', ls),
    begun(called('fc_2', '')),
    delta('function_call_arguments', 'fc_2', pwd),
    done(message),
    done(called('fc_1', ls)),
    done(called('fc_2', pwd)),
    completed(29),
  ).ask();
  expect(attempt).toMatchObject({
    kind: 'replied',
    stop: 'end',
    parts: [text('Looking.'), call('ls'), call('pwd')],
    usage: { input: 1, cacheRead: 115, output: 29 },
  });
});

test.each([
  [99, 'end'],
  [100, 'length'],
])('a reply of %d tokens out of 100 that is called completed stops with %s', async (tokens, stop) => {
  const model = llama(...SAYS_ONCE, completed(tokens));
  expect(await model.ask(undefined, { maxOutputTokens: 100 })).toMatchObject({ kind: 'replied', stop });
});

test("the model's earlier words go back with a type, without which the server refuses them", async () => {
  const model = llama(...SAYS_ONCE, completed(1));
  await model.ask(undefined, { messages: [user('hi'), ...step({ parts: [text('Hello.')] }, null), user('Go on.')] });
  expect(model.bodies[0].input.filter(({ role }) => role === 'assistant')).toMatchObject([{ type: 'message' }]);
});
