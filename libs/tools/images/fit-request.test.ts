import { setMaxListeners } from 'node:events';
import { crc32 } from 'node:zlib';
import openVips from 'wasm-vips';
import { contentOf } from '#agent';
import { checkImages, PIXEL_PNG, pngOf, sidesOf } from '#testing';
import { withSendableImages } from './fit-request.ts';

const never = new AbortController().signal;
const image = (bytes, mediaType = 'image/png') => ({ type: 'image', mediaType, data: bytes.toString('base64') });
const pixel = () => image(Buffer.from(PIXEL_PNG, 'base64'));
const user = (...parts) => ({ role: 'user', parts });
const result = (...parts) => ({ role: 'tool', results: [{ callId: 'c', name: 'read', parts, isError: false }] });
const send = async (...messages) => (await withSendableImages(messages, { signal: never })).flatMap(contentOf);
const imagesIn = (parts) => parts.filter(({ type }) => type === 'image');

test('a large image is sent as the same bytes before the 21st and after it, and by another worker', async () => {
  const large = user(image(pngOf(3000, 1500)));
  const [alone] = await send(large);
  const crowded = await send(structuredClone(large), ...Array.from({ length: 20 }, () => result(pixel())));
  expect(sidesOf(alone)).toEqual([2000, 1000]);
  expect(crowded[0]).toEqual(alone);
  expect(crowded.slice(1)).toEqual(Array(20).fill(pixel()));
  expect(() => checkImages(crowded)).not.toThrow();
});

test('an image that is heavy or a thin strip is made to fit', async () => {
  const sent = await send(result(image(pngOf(1900, 1900, 1)), image(pngOf(9000, 1))));
  expect(sent[0].data.length).toBeLessThanOrEqual(1_024_000);
  expect(sidesOf(sent[1])).toEqual([2000, 1]);
  expect(() => checkImages(sent)).not.toThrow();
});

test('a GIF and a WebP become PNGs, and a photograph that lies on its side is turned', async () => {
  const vips = await openVips({ dynamicLibraries: [] });
  const source = vips.Image.newFromBuffer(pngOf(40, 20, 1));
  const turned = source.copy();
  turned.setInt('orientation', 6);
  const [gif, webp, upright, sideways] = [
    image(Buffer.from(source.gifsaveBuffer()), 'image/gif'),
    image(Buffer.from(source.webpsaveBuffer()), 'image/webp'),
    ...[source, turned].map((each) => image(Buffer.from(each.jpegsaveBuffer()), 'image/jpeg')),
  ];
  vips.shutdown();
  const sent = await send(user(gif, webp, upright, sideways));
  expect(sent.map((each) => [each.mediaType, ...sidesOf(each)])).toEqual([
    ['image/png', 40, 20],
    ['image/png', 40, 20],
    ['image/jpeg', 40, 20],
    ['image/jpeg', 20, 40],
  ]);
  expect(sent[2]).toBe(upright);
});

test('an image that claims too many pixels, or is damaged, costs only itself', async () => {
  const claiming = (side) => {
    const bytes = pngOf(10, 10);
    bytes.writeUInt32BE(side, 16);
    bytes.writeUInt32BE(side, 20);
    bytes.writeUInt32BE(crc32(bytes.subarray(12, 29)), 29);
    return image(bytes);
  };
  expect(
    await send(
      user(
        claiming(100_000),
        image(Buffer.from('474946383961030002000000003b', 'hex')),
        image(pngOf(10, 10).subarray(0, 50)),
        pixel(),
      ),
    ),
  ).toEqual([
    { type: 'text', text: expect.stringContaining('more than 67 million pixels') },
    ...Array(2).fill({ type: 'text', text: expect.stringContaining('damaged') }),
    pixel(),
  ]);
});

test.each([
  ['number', 250, pixel, 3],
  ['size', 40, () => image(pngOf(490, 490, 1)), 3],
])(
  "past a request's %s, the oldest images from tools give way, seldom, and a person's stay",
  async (_, steps, make, cuts) => {
    const history = [user(pixel())];
    let before = [];
    let changes = 0;
    const shot = make();
    for (let step = 0; step < steps; step++) {
      history.push(result({ ...shot }));
      const sent = await send(...history);
      expect([sent[0].type, sent.at(-1).type]).toEqual(['image', 'image']);
      expect(imagesIn(sent).length).toBeLessThanOrEqual(100);
      expect(imagesIn(sent).reduce((total, { data }) => total + data.length, 0)).toBeLessThan(20_000_000);
      if (before.some((part, index) => part !== sent[index])) changes++;
      before = sent;
    }
    expect(changes).toBe(cuts);
    expect(before[1].text).toContain('left out');
  },
);

test("a tenant's image is scaled while another's are still waiting for threads", async () => {
  const large = pngOf(2100, 10);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  let floodDone = 0;
  const scale = (tenantId) => withSendableImages([user(image(large))], { tenantId, signal: stop.signal });
  const flood = Promise.allSettled(Array.from({ length: 20 }, () => scale('flood').then(() => floodDone++)));
  await scale('quiet');
  expect(floodDone).toBeLessThan(12);
  stop.abort();
  await flood;
});

test('an interrupt ends the scaling, and is not taken for a bad image', async () => {
  const history = [user(image(pngOf(2100, 10)))];
  const stop = new AbortController();
  const sending = withSendableImages(history, { signal: stop.signal });
  setImmediate(() => stop.abort());
  await expect(sending).rejects.toMatchObject({ name: 'AbortError' });
  expect(imagesIn(await send(...history))).toHaveLength(1);
});
