import { ProviderType } from '#protocol';
import { calls, httpError, MODEL_ID, says, thinks } from '#testing';
import { useProvider } from './connect.fixture.ts';
import { testProvider } from './index.ts';

const { server, access, configOf } = useProvider();
const CALL = [thinks('The tool knows.'), calls('get_time', { city: 'Paris' })];

test.each(ProviderType.options)('%s is sent a tool, and then its own call with a result', async (type) => {
  server().script(CALL, says('Noon.'));
  const result = await testProvider(configOf(type), { ...access(), model: MODEL_ID });
  expect(result).toMatchObject({ ok: true, model: MODEL_ID, message: expect.stringContaining('called a tool') });
  expect(server().requests[1].messages.at(-1).results).toMatchObject([{ text: '12:00' }]);
  const listed = { bedrock: [], vertex: [], ollama: [`${MODEL_ID}:latest`] }[type] ?? [MODEL_ID];
  expect(result.available_models).toEqual(listed);

  const wrongKey = await testProvider(configOf(type), { ...access(), apiKey: 'sk-wrong-key', model: MODEL_ID });
  expect(wrongKey).toMatchObject({ ok: false, message: expect.stringContaining('api_key') });
  expect(wrongKey.message).not.toContain('sk-wrong-key');
});

test.each([
  [
    'refuses the second request',
    [CALL, httpError(400, { message: 'Unknown role' })],
    /with its result failed.*Unknown role/,
  ],
  [
    'never calls a tool',
    [says('It is noon.'), says('<tool_call>')],
    /asked twice.*"<tool_call>".*have its server parse/,
  ],
  [
    'has no tool parser',
    [httpError(400, { message: '"auto" tool choice requires --enable-auto-tool-choice' })],
    /cannot be used.*--enable-auto-tool-choice/,
  ],
])('a provider that %s fails its test, with the cause', async (_, replies, cause) => {
  server().script(...replies);
  const result = await testProvider(configOf('openai_compatible', { models: [{ id: 'm' }] }), access());
  expect(result).toMatchObject({ ok: false, message: expect.stringMatching(cause) });
});

test('a model that calls the tool only when told plainly passes', async () => {
  server().script(says('I cannot know.'), CALL, says('Noon.'));
  expect(await testProvider(configOf('anthropic'), { ...access(), model: 'm' })).toMatchObject({ ok: true });
});

test('a window that is unknown or small is pointed out', async () => {
  server().contextWindow = 4096;
  server().respond(({ messages }) => (messages.length === 1 ? CALL : says('Noon.')));
  const messageOf = async (type) => (await testProvider(configOf(type), { ...access(), model: MODEL_ID })).message;
  expect(await messageOf('ollama')).toMatch(/4096 tokens.*OLLAMA_CONTEXT_LENGTH/);
  expect(await messageOf('openai_compatible')).toMatch(/not known.*32768/);
});

test('a server without a listing can still be tested', async () => {
  const { fetch, apiKey } = access();
  const unlisted = (url, init) =>
    init.method === 'POST' ? fetch(url, init) : Promise.resolve(new Response('', { status: 404 }));
  server().script(CALL, says('Noon.'));
  const config = configOf('openai_compatible');
  expect(await testProvider(config, { apiKey, fetch: unlisted, model: 'm' })).toMatchObject({
    ok: true,
    available_models: [],
  });
  expect((await testProvider(config, { apiKey, fetch: unlisted })).message).toContain('neither the key nor the path');
});
