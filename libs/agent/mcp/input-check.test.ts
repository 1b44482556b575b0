import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { inputProblem } from './input-check.ts';

const text = { type: 'string' };
const closed = (properties) => ({ type: 'object', properties, additionalProperties: false });
const $defs = {
  'a b/c': text,
  list: { type: 'array', items: { $ref: '#/$defs/list' } },
  loop: { $ref: '#/$defs/loop' },
};
const problemOf = (form, value) => inputProblem({ properties: { a: form }, required: ['a'], $defs }, { a: value });

test.each([
  ['a bound of draft 4', { type: 'number', minimum: 0, exclusiveMinimum: true }, 0.5],
  ['a multiple that floating point misses', { multipleOf: 0.01 }, 19.99],
  ['a format', { type: 'string', format: 'date-time' }, '2026-01-01 10:00'],
  ["Python's regular expressions", { pattern: '(?i)^(?P<a>[a-z]+)\\Z' }, 'ABC'],
  ['a class that is wider outside JavaScript', { pattern: '^\\w+$' }, 'Zürich'],
  ['a pattern that would take years', { pattern: '^(a+)+$' }, `${'a'.repeat(70)}!`],
  ['an unknown type', { type: ['int', 'null'] }, 1],
  ['malformed keywords', { required: true, enum: [], minLength: '9', anyOf: {}, properties: [] }, 'a'],
  ['a dangling reference', { $ref: '#/components/schemas/User' }, 1],
  ['a remote reference', { $ref: 'https://example.com/a.json#/$defs/list' }, 1],
  ['a reference under another id', { $id: 'inner', items: { $ref: '#/$defs/list' } }, [1]],
  ['a reference to itself', { $ref: '#/$defs/loop' }, 1],
  ['what draft 7 ignores beside a reference', { $ref: '#/$defs/list', minItems: 1 }, []],
  ["OpenAPI's null", { type: 'string', enum: ['a'], nullable: true }, null],
  ['null for what may be left out', closed({ b: text }), { b: null }],
  ['a required field with a default', { properties: { b: { default: 1 } }, required: ['b'] }, {}],
  ['a number in quotes', { type: 'integer', enum: [5] }, '5'],
  ['forms that overlap', { oneOf: [{ type: 'number' }, { type: 'integer' }] }, 1],
  ['closed objects that are combined', { allOf: [closed({ b: text }), closed({ c: text })] }, { b: '', c: '' }],
  ['fields by pattern', { patternProperties: { '^x': text }, additionalProperties: false }, { x1: '' }],
  ['a tuple of draft 7', { items: [text, { type: 'number' }] }, ['a', 1, true]],
  ['an emoji as one character', { maxLength: 1 }, '🐎'],
  ['an emoji as two', { minLength: 2 }, '🐎'],
])('%s is left to the server', (_name, form, value) => {
  expect(problemOf(form, value)).toBeNull();
});

test.each([
  [{ type: 'integer' }, 'many', 'input.a: must be a whole number.'],
  [{ type: ['string', 'null'] }, 5, 'input.a: must be a string or null.'],
  [text, null, 'input.a: must be a string.'],
  [{ enum: ['s', 'm'] }, 'xl', 'input.a: must be one of "s","m".'],
  [{ minimum: 0, exclusiveMinimum: true }, 0, 'input.a: must be more than 0.'],
  [{ maximum: 100 }, 101, 'input.a: must be at most 100.'],
  [{ minItems: 1 }, [], 'input.a: must have at least 1 entries.'],
  [{ $ref: '#/$defs/a%20b~1c' }, 1, 'input.a: must be a string.'],
  [{ $ref: '#/$defs/list' }, [[], [1]], 'input.a[1][0]: must be a list.'],
  [{ anyOf: [text, { type: 'null' }] }, 1, 'input.a: must be a string, or input.a: must be null.'],
  [{ required: ['constructor'] }, {}, 'input.a.constructor: is required.'],
  [closed({ dry_run: {} }), { dryRun: true }, 'input.a.dryRun: is no field of this tool.'],
])('%j refuses %j', (form, value, problem) => {
  expect(problemOf(form, value)).toBe(problem);
});

test('a schema that doubles at every level is given up', () => {
  const twice = (n) => ({ allOf: [{ $ref: `#/$defs/${n + 1}` }, { $ref: `#/$defs/${n + 1}` }] });
  const levels = [...Array.from({ length: 60 }, (_, n) => twice(n)), text];
  expect(inputProblem({ $ref: '#/$defs/0', $defs: levels }, {})).toBeNull();
});

test('nothing that a full validator takes is refused, and most of what it refuses is', () => {
  const name = fc.constantFrom('a', 'b');
  const small = fc.nat(2);
  const { schema, value } = fc.letrec((tie) => {
    const inner = fc.oneof({ maxDepth: 2, depthIdentifier: 'schema' }, fc.constant({}), tie('schema'));
    const list = fc.array(inner, { minLength: 1, maxLength: 2 });
    const keywords = Object.entries({
      type: fc.constantFrom('string', 'integer', 'number', 'array', 'object', ['null', 'boolean']),
      enum: fc.array(tie('value'), { minLength: 1, maxLength: 3 }),
      required: fc.uniqueArray(name, { maxLength: 2 }),
      properties: fc.dictionary(name, inner, { noNullPrototype: true }),
      additionalProperties: fc.oneof(fc.boolean(), inner),
      items: inner,
      ...Object.fromEntries(['anyOf', 'oneOf', 'allOf', 'prefixItems'].map((keyword) => [keyword, list])),
      ...Object.fromEntries(['minimum', 'exclusiveMaximum', 'maxLength', 'minItems'].map((key) => [key, small])),
    }).map(([keyword, form]) => form.map((chosen) => [keyword, chosen]));
    return {
      schema: fc.array(fc.oneof(...keywords), { maxLength: 3 }).map(Object.fromEntries),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(null, true, 0, 1, 1.5, '', 'ab', '🐎'),
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(name, tie('value'), { noNullPrototype: true }),
      ),
    };
  });
  const ajv = new Ajv2020({ strict: false, validateSchema: false, code: { optimize: false } });
  const counts = { invalid: 0, refused: 0 };
  const property = fc.property(schema, fc.array(value, { minLength: 10, maxLength: 10 }), (form, values) => {
    const accepts = ajv.compile(form);
    for (const given of values) {
      if (accepts(given)) expect(problemOf(form, given)).toBeNull();
      else counts.invalid++;
      if (problemOf(form, given)) counts.refused++;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 600 });
  expect(counts.refused).toBeGreaterThan(Math.max(500, counts.invalid / 2));
});
