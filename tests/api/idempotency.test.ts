import { message, says } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();

test('racing repeats of a message append it once and get the same reply', async () => {
  stack.model.script(says('Once.'));
  const session = await (await stack.tenant()).session();
  const send = (text) => ({
    params: session.params,
    headers: { 'idempotency-key': 'k1' },
    body: { events: [message(text)] },
  });
  const replies = await Promise.all(Array.from({ length: 8 }, () => session.http.call('sendEvents', send('hi'))));
  expect(new Set(replies.map((reply) => JSON.stringify(reply))).size).toBe(1);
  expect(await session.http.refusal('sendEvents', send('other'))).toMatchObject({ code: 'idempotency_key_reused' });
  await session.ended();
  expect(await session.events('user.message')).toHaveLength(1);
});

test('an idempotency key belongs to its caller, lasts a day, is not used up by a refusal, and keeps no secret in the clear', async () => {
  const [one, two] = [await stack.tenant(), await stack.tenant()];
  const headers = { 'idempotency-key': 'k2' };
  const create = ({ http }) => http.call('createApiKey', { headers, body: { name: 'K', role: 'viewer' } });
  await one.http.refusal('createSession', { headers, body: { agent: 'agent_none' } });
  const first = await create(one);
  expect(await create(one)).toEqual(first);
  expect((await create(two)).id).not.toBe(first.id);
  expect(JSON.stringify(await stack.sql('SELECT * FROM idempotency_keys'))).not.toContain(first.key);
  await stack.sql("UPDATE idempotency_keys SET expires_at = expires_at - interval '24 hours'");
  expect((await create(one)).id).not.toBe(first.id);
});
