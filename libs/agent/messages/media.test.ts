import { deflateSync } from 'node:zlib';
import { pngOf } from '#testing';
import { historyTokens } from './tokens.ts';

const part = (mediaType, bytes) => ({ type: 'image', mediaType, data: bytes.toString('base64') });
const tokensOf = (...parts) => historyTokens([{ role: 'user', parts }]) - historyTokens([{ role: 'user', parts: [] }]);

// The first two figures are those of Anthropic's rule, a token for each square of 28 pixels.
test.each([
  [1000, 1000, 1296],
  [1920, 1080, 2691],
  [4000, 2000, 2592],
  [16, 16, 260],
])('an image of %i by %i pixels counts as %i tokens', (width, height, tokens) => {
  expect(tokensOf(part('image/png', pngOf(width, height)))).toBe(tokens);
});

test('the images of one message together fit a window of 200,000 tokens', () => {
  const photo = part('image/png', pngOf(2000, 2000));
  expect(tokensOf(photo)).toBeLessThanOrEqual(4784);
  expect(tokensOf(...Array(100).fill(photo))).toBeLessThanOrEqual(60_000);
});

const pages = (count) => `<</Type/Pages/Count ${count}>>${'<< /Type /Page /Parent 2 0 R >>'.repeat(count)}`;
const packed = (text) =>
  `<</Type/ObjStm/Filter/FlateDecode>>stream\r\n${deflateSync(text).toString('latin1')}\nendstream`;

test.each([
  ['plain', pages(40), 40],
  ['compressed', packed(pages(30)) + packed('<</Type/Font>>'), 30],
  ['saved twice', pages(3) + pages(3), 3],
  ['unreadable', `/ObjStm stream\n${'x'.repeat(500_000)}`, 10],
  ['a bomb', packed(Buffer.alloc(50_000_000)), 1],
])("a PDF's tokens follow its pages when it is %s", (_, body, count) => {
  expect(tokensOf(part('application/pdf', Buffer.from(`%PDF-1.7\n${body}`, 'latin1')))).toBe(count * 2300);
});
