import { adaptSchema } from './schemas.ts';

const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const text = { type: 'string' };

test('an ordinary schema goes as it is, references and all', () => {
  const schema = object({ a: { $ref: '#/$defs/a' } }, { $defs: { a: text }, additionalProperties: false });
  expect(adaptSchema(schema, 'anthropic')).toEqual({ schema });
});

test('choices at the root become one object that requires what all of them do', () => {
  const kind = (name) => object({ kind: { const: name }, [name]: text }, { required: ['kind', name] });
  expect(adaptSchema({ oneOf: [kind('a'), { $ref: '#/$defs/b' }], $defs: { b: kind('b') } }, 'openai')).toEqual({
    schema: object(
      { kind: { anyOf: [{ const: 'a' }, { const: 'b' }] }, a: text, b: text },
      { required: ['kind'], description: 'Give one of these sets of arguments: {kind, a} or {kind, b}.' },
    ),
  });
});

test('every array gets one schema for its items', () => {
  const schema = object({ bare: { type: 'array' }, pair: { type: 'array', items: [text, { type: 'number' }] } });
  expect(adaptSchema(schema, 'openai').schema.properties).toEqual({
    bare: { type: 'array', items: {} },
    pair: { type: 'array', items: { anyOf: [text, { type: 'number' }] } },
  });
});

test('Gemini gets no reference, mixed enum, unknown format or undefined name', () => {
  const properties = {
    parent: { $ref: '#' },
    size: { enum: [1, 'big'] },
    link: { allOf: [{ ...text, format: 'uri' }] },
  };
  expect(adaptSchema(object(properties, { required: ['size', 'ghost'] }), 'google')).toEqual({
    schema: object(
      { parent: { type: 'object' }, size: { description: 'One of [1,"big"].' }, link: text },
      { required: ['size'] },
    ),
  });
});

test('what cannot be adapted is a problem for that provider alone', () => {
  const doubling = Array.from({ length: 15 }, (_, n) => [
    n,
    object({ a: { $ref: `#/$defs/${n + 1}` }, b: { $ref: `#/$defs/${n + 1}` } }),
  ]);
  const huge = object({ top: { $ref: '#/$defs/0' } }, { $defs: Object.fromEntries(doubling) });
  expect(adaptSchema(huge, 'google').problem).toContain('too large');
  expect(adaptSchema(huge, 'openai')).toEqual({ schema: huge });
  const odd = object({ 'filter[a]': text });
  expect(adaptSchema(odd, 'anthropic').problem).toContain('filter[a]');
  expect(adaptSchema(odd, 'openai')).toEqual({ schema: odd });
});
