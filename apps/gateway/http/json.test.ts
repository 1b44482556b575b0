import { JsonReader, MAX_JSON_VALUES } from './json.ts';

function readInChunks(text, size, maxDepth = 2) {
  const bytes = Buffer.from(text);
  const reader = new JsonReader(maxDepth, 'body');
  for (let at = 0; at < bytes.length; at += size) reader.write(bytes.subarray(at, at + size));
  return reader.end();
}

test('brackets count outside strings and never inside, wherever the chunks are cut', () => {
  const texts = ['[[[', '"[[[', '\\', '\\"[[[', '\\\\', 'é[[[\n', 'abcdefgh\\\\\\"{{{', ''];
  for (const text of texts) {
    for (let size = 1; size <= 40; size++) {
      expect(readInChunks(JSON.stringify({ [text]: [text, text] }), size)).toEqual({ [text]: [text, text] });
      expect(() => readInChunks(JSON.stringify({ [text]: [text, []] }), size)).toThrow('nests deeper than 2');
    }
  }
});

test('too many values are refused without being parsed, and commas in text are not values', () => {
  const list = (length) => JSON.stringify(Array(length).fill(0));
  expect(readInChunks(list(MAX_JSON_VALUES), 4096)).toHaveLength(MAX_JSON_VALUES);
  expect(() => readInChunks(`${list(MAX_JSON_VALUES + 1)} is no JSON`, 4096)).toThrow('has more than 50000 values');
  expect(readInChunks(JSON.stringify(list(2 * MAX_JSON_VALUES)), 4096)).toBe(list(2 * MAX_JSON_VALUES));
});

test("each object's fields are counted apart from those of the objects in and beside it", () => {
  const object = (length) => Object.fromEntries(Array.from({ length }, (_, index) => [index, { 'a:': 1 }]));
  expect(readInChunks(JSON.stringify([object(2000), object(2000)]), 4096, 3)).toHaveLength(2);
  expect(() => readInChunks(JSON.stringify(object(2001)), 4096)).toThrow('more than 2000 fields');
});

test('a key that the schemas would drop is refused', () => {
  expect(() => readInChunks('{"metadata": {"\\u005f_proto__": "a"}}', 100)).toThrow('"__proto__"');
});
