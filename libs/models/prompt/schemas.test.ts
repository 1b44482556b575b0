import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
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
  const huge = object({ top: { $ref: '#/$defs/0' } }, { $defs: { ...Object.fromEntries(doubling), 15: text } });
  expect(adaptSchema(huge, 'google').problem).toContain('too large');
  expect(adaptSchema(huge, 'openai')).toEqual({ schema: huge });
  const odd = object({ 'filter[a]': text });
  expect(adaptSchema(odd, 'anthropic').problem).toContain('filter[a]');
  expect(adaptSchema(odd, 'openai')).toEqual({ schema: odd });
});

test('older drafts and other dialects are translated to keywords that providers accept', () => {
  const schema = object(
    {
      price: {
        type: 'number',
        minimum: 0,
        exclusiveMinimum: true,
        maximum: 9,
        exclusiveMaximum: false,
        required: true,
      },
      code: { type: 'string', nullable: true, pattern: '(?i)^[a-z]+\\Z' },
      size: { type: 'int', description: 'In bytes.', minimum: '1' },
      owner: { $ref: 'https://example.com/user.json', description: 'Who.' },
    },
    { $schema: 'http://json-schema.org/draft-04/schema#' },
  );
  expect(adaptSchema(schema, 'anthropic').schema).toEqual(
    object(
      {
        price: { type: 'number', exclusiveMinimum: 0, maximum: 9 },
        code: { type: ['string', 'null'], description: 'Matches (?i)^[a-z]+\\Z' },
        size: { description: 'In bytes.' },
        owner: { description: 'Who.' },
      },
      { required: ['price'] },
    ),
  );
});

test('Gemini is asked for text where it could not fill in an object', () => {
  const schema = object({ data: { anyOf: [{ type: 'object' }, text] } });
  expect(adaptSchema(schema, 'google').schema.properties.data).toEqual({ anyOf: [text] });
  expect(adaptSchema(schema, 'openai')).toEqual({ schema });
});

test('whatever a schema holds, what goes to a provider is valid JSON Schema 2020-12', () => {
  const ajv = new Ajv2020({ strict: false, logger: false });
  const vocabularies = Object.values(ajv.schemas).map(({ schema }) => schema.properties ?? {});
  const keywords = [...new Set(vocabularies.flatMap(Object.keys)), 'nullable'];
  const atom = fc.constantFrom(true, false, null, 0, -1, 1.5, 2, 'string', 'array', 'a', '(', '#', '#/$defs/a');
  const { schema } = fc.letrec((tie) => ({
    schema: fc.dictionary(fc.constantFrom(...keywords), tie('value'), { maxKeys: 2 }),
    value: fc.oneof(
      { maxDepth: 3 },
      atom,
      fc.array(fc.oneof(atom, tie('schema')), { maxLength: 2 }),
      tie('schema'),
      fc.record({ a: tie('value') }),
    ),
  }));
  let repaired = 0;
  const isValid = (given) => ajv.validate('https://json-schema.org/draft/2020-12/schema', given);
  const property = fc.property(schema, schema, fc.constantFrom('openai', 'google'), (root, field, provider) => {
    const given = { ...object({ field }), ...root };
    if (!isValid(given)) repaired++;
    expect(isValid(JSON.parse(JSON.stringify(adaptSchema(given, provider).schema))) || ajv.errors).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(repaired).toBeGreaterThan(1000);
});

test('keywords that are dropped count toward the limit on rewriting', () => {
  const junk = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`x-${index}`, 0]));
  const schema = object({ a: { anyOf: Array(1000).fill({ $ref: '#/$defs/junk' }) } }, { $defs: { junk } });
  expect(adaptSchema(schema, 'google').problem).toContain('too large');
});
