import { z } from 'zod';
import { tryValidate } from './validate.ts';

test.each([
  [z.string(), 1, 'must be a string'],
  [z.int(), 1.5, 'must be a whole number'],
  [z.string().min(1), '', 'must not be empty'],
  [z.string().max(2), 'abc', 'must have at most 2 characters'],
  [z.array(z.int()).min(2), [1], 'must have at least 2 entries'],
  [z.number().positive(), 0, 'must be more than 0'],
  [z.enum(['a', 'b']), 'c', 'must be one of "a", "b"'],
  [z.union([z.string(), z.array(z.int()).max(2)]), [1, 2, 3], 'must have at most 2 entries'],
  [z.string().max(2, 'is too long for us'), 'abc', 'is too long for us'],
])('a mistake reads on from the name of its field (%#)', (schema, field, words) => {
  expect(tryValidate(z.object({ field: schema }), { field }, 'body').message).toBe(`field: ${words}.`);
});

test('a large input is checked only up to its first error, and a small one has several errors named', () => {
  const seen = new Set();
  const schema = z.array(z.preprocess((value) => seen.add(value) && value, z.strictObject({ a: z.string() })));
  const wrong = (length) => Array.from({ length }, () => ({}));
  expect(tryValidate(schema, wrong(20_000), 'body').message).toBe('[0].a: is required (string).');
  expect(seen.size).toBe(1);
  expect(tryValidate(schema, wrong(2), 'body').message).toBe(
    '[0].a: is required (string). [1].a: is required (string).',
  );
});
