import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { breakingChanges } from './breaking-changes.js';

const released = () => JSON.parse(readFileSync(new URL('../../docs/openapi.json', import.meta.url), 'utf8'));
const json = (schema, io) => ({ content: { 'application/json': { schema: z.toJSONSchema(schema, { io }) } } });
const documentOf = (body, reply) => ({
  paths: { '/a': { post: { requestBody: json(body, 'input'), responses: { 200: json(reply, 'output') } } } },
  components: { responses: { Error: {} } },
});

const [text, int] = [z.string(), z.int()];
const event = (type, more) => z.object({ type: z.literal(type), ...more });
const events = (...kinds) => z.array(z.discriminatedUnion('type', kinds));
const AB = events(event('a', { x: text }), event('b', { x: text }));

// Each row has the old schema, the new schema, and the expected complaints about a request and about a reply.
test.each([
  ['an optional field', z.object({}), z.object({ a: text.optional() }), null, null],
  ['a required field', z.object({}), z.object({ a: text }), '.a is now required', null],
  ['a field removed', z.object({ a: text }), z.object({}), '.a is gone', '.a is gone'],
  ['a field made optional', z.object({ a: text }), z.object({ a: text.optional() }), null, '.a may now be absent'],
  ['null allowed', text, text.nullable(), null, ' may now be null'],
  ['null refused', text.nullable(), text, ' can no longer be any null', null],
  ['another type', text, z.boolean(), ' can no longer be any string', ' may now be boolean'],
  ['fractions', int, z.number(), null, ' may now be number'],
  ['a new value', z.enum(['a']), z.enum(['a', 'b']), null, null],
  ['a value removed', z.enum(['a', 'b']), z.enum(['a']), ' can no longer be b', ' can no longer be b'],
  ['text made an enum', text, z.enum(['a']), ' can no longer be any string', null],
  ['a higher bound', text.max(5), text.max(9), null, null],
  ['a lower bound', text.max(9), text.max(5), ': maxLength went from 9 to 5', null],
  ['a new minimum', text, text.min(1), ': minLength went from none to 1', null],
  ['a pattern', text, text.regex(/a/), ': pattern went from none to "a"', null],
  ['a default', int.default(1), int.default(2), ': default went from 1 to 2', null],
  ['strictness', z.looseObject({}), z.strictObject({}), ' no longer takes unnamed members', null],
  ["a map's values", z.record(text, text), z.record(text, text.nullable()), null, '[] may now be null'],
  ['a new event', AB, events(event('c'), event('b', { x: text }), event('a', { x: text })), null, null],
  ['an event removed', AB, events(event('a', { x: text })), '[] can no longer be b', '[] can no longer be b'],
  ["an event's field", AB, events(event('a', { x: text }), event('b')), '[]<b>.x is gone', '[]<b>.x is gone'],
])('%s', (_, was, now, request, reply) => {
  expect(breakingChanges(documentOf(was, was), documentOf(now, now))).toEqual([
    ...(request ? [`POST /a: body${request}`] : []),
    ...(reply ? [`POST /a: reply${reply}`] : []),
  ]);
});

test('the released API is compatible with itself, and each kind of breaking change is reported', () => {
  expect(breakingChanges(released(), released())).toEqual([]);
  const now = released();
  const sessions = now.paths['/v1/sessions'];
  delete now.paths['/v1/runs/{id}'];
  sessions.get.parameters.find(({ name }) => name === 'limit').required = true;
  sessions.post.description = 'Needs: admin.';
  now.paths['/v1/providers'].post.description = 'Needs: admin.';
  sessions.post.operationId = 'openSession';
  delete sessions.post.responses[200].content['application/json'].schema.properties.title;
  delete now.components.responses.Error.content['application/json'].schema.properties.error.properties.message;
  expect(breakingChanges(released(), now).toSorted()).toEqual([
    'GET /v1/runs/{id}: the route is gone',
    'GET /v1/sessions: parameters.query.limit is now required',
    `POST /v1/providers: "Needs: admin, or the operator's key." is now "Needs: admin."`,
    'POST /v1/sessions: "Needs: developer." is now "Needs: admin."',
    'POST /v1/sessions: reply.title is gone',
    "POST /v1/sessions: the client's method createSession is now openSession",
    'error.error.message is gone',
  ]);
});
