import { bash, httpError, lengthStopInCall, PIXEL_PNG, says, thinks } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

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
  expect(await session.events('notice')).toContainEqual(expect.objectContaining({ code: 'empty_reply' }));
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
