import { recogniseImage } from './image.ts';

// Headers and ends only, each for 3 by 2 pixels.
test.each([
  ['image/gif', '474946383961 0300 0200 000000 003b'],
  ['image/jpeg', 'ffd8 ffe0 0004 0000 ffc4 0002 ffc0 000b 08 0002 0003 01011100 ffd9'],
  ['image/webp', '52494646 16000000 57454250 56503820 0a000000 300100 9d012a 0300 0200'],
  ['image/webp', '52494646 12000000 57454250 5650384c 05000000 2f 02400000 00'],
  ['image/webp', '52494646 16000000 57454250 56503858 0a000000 00000000 020000 010000'],
])('%s is measured, unless it is cut short (%#)', (mediaType, hex) => {
  const bytes = Buffer.from(hex.replaceAll(' ', ''), 'hex');
  expect(recogniseImage(bytes)).toEqual({ mediaType, sides: [3, 2] });
  expect(recogniseImage(bytes.subarray(0, -1))).toEqual({ mediaType, sides: undefined });
});
