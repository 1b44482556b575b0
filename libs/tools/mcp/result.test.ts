import { PIXEL_PNG } from '#testing';
import { mcpResult } from './result.ts';

const text = (words) => ({ type: 'text', text: words });
const partsOf = async (content, structuredContent?) => {
  const context = { limits: { resultChars: 30_000 } };
  return (await mcpResult({ content, structuredContent }, context, { maxBytes: 30_000, clean: (same) => same })).parts;
};
const order = { id: 7, total: 19.99 };
const long = 'A line of the file.\n'.repeat(20);

test.each([
  ['the same JSON in another layout', ['{\n  "total": 19.99,\n  "id": 7\n}'], order],
  ['a remark beside the JSON', ['Found 1 order.', JSON.stringify(order)], order],
  ['the JSON within a remark', [`Found:\n\`\`\`json\n${JSON.stringify(order, null, 2)}\n\`\`\``], order],
  ['a wrapped string', ['Sunny'], { result: 'Sunny' }],
  ['a wrapped number', ['3'], { result: 3 }],
  ['a wrapped list, an item a block', ['{"id": 1}', '{"id": 2}'], { result: [{ id: 1 }, { id: 2 }] }],
  ['the text of a file', [long], { content: long }],
  ['nothing', ['Done.'], {}],
])('structured content is not said again after %s', async (_name, texts, data) => {
  expect(await partsOf(texts.map(text), data)).toEqual([text(texts.join('\n'))]);
});

test.each([
  [['Found 1 order.'], order, '{"id":7,"total":19.99}'],
  [['{"id":7}'], order, '{"id":7,"total":19.99}'],
  [['3'], { unread: 3 }, '{"unread":3}'],
  [['Found 10.'], 1, '1'],
  [[], {}, '{}'],
  [[long], { file: { body: long }, lines: 20 }, '{"file":{"body":"[given in full in this result]"},"lines":20}'],
  [[JSON.stringify([long])], { rows: [long], more: true }, '{"rows":"[given in full in this result]","more":true}'],
])('what structured content adds follows the text (%#)', async (texts, data, added) => {
  expect(await partsOf(texts.map(text), data)).toEqual([text([...texts, added].join('\n'))]);
});

test('an image is not repeated as base64', async () => {
  const content = [{ type: 'image', data: PIXEL_PNG, mimeType: 'image/png' }];
  expect(await partsOf(content, { content })).toEqual([{ type: 'image', mediaType: 'image/png', data: PIXEL_PNG }]);
});

test('a resource in base64 is shown if it is an image or text', async () => {
  const blobs = { 'a.png': PIXEL_PNG, 'b.csv': btoa('x,y'), 'c.bin': btoa('\xff\0') };
  expect(
    await partsOf(Object.entries(blobs).map(([uri, blob]) => ({ type: 'resource', resource: { uri, blob } }))),
  ).toEqual([
    text('[Resource: a.png]\n[Resource: b.csv]\nx,y\n[The binary resource c.bin was left out.]'),
    { type: 'image', mediaType: 'image/png', data: PIXEL_PNG },
  ]);
});
