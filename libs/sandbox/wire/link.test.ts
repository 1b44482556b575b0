import { randomBytes } from 'node:crypto';
import { linkTo } from '#testing';
import { ChannelLost, PIECE_BYTES, relay, WINDOW_BYTES } from './channel.ts';
import { MAX_FRAME_BYTES } from './link.ts';
import { Bytes, Done } from './messages.ts';

const DATA = randomBytes(8 * 1024 * 1024);
let [far, near, sent] = [];

async function serve(channel) {
  const { type } = await channel.next();
  if (type === 'fail') return channel.close(new Error('No such thing.'));
  if (type !== 'flood') return channel.send({ type });
  for (sent = 0; sent < DATA.length; sent += PIECE_BYTES)
    await channel.sendBytes({ type: 'bytes' }, DATA.subarray(sent, sent + PIECE_BYTES));
  await channel.send({ type: 'end' });
  return channel.close();
}

// As between a worker and a runner, each channel is passed on in the middle.
beforeEach(async () => {
  far = await linkTo(serve);
  near = await linkTo(async (channel) => relay(channel, far.open(await channel.next())));
});
afterEach(() => [near, far].forEach((link) => link.close('The test is over.')));

test('a channel that nobody reads stops its sender, holds up no other, and loses nothing', async () => {
  const flood = near.open({ type: 'flood' });
  for (let round = 0; round < 50; round++) await near.open({ type: 'done' }).receive(Done);
  expect(sent).toBeLessThanOrEqual(3 * WINDOW_BYTES);

  const pieces = [];
  for (let message; (message = await flood.receive(Bytes)).type === 'bytes';) pieces.push(message.bytes);
  expect(Buffer.concat(pieces).equals(DATA)).toBe(true);
});

test("the other side's failure, a wrong message and a broken link can be told apart", async () => {
  await expect(near.open({ type: 'fail' }).receive(Done)).rejects.toThrow('No such thing.');
  await expect(near.open({ type: 'odd' }).receive(Done)).rejects.toThrow('Malformed message: type');
  const channel = near.open({ type: 'done' });
  await channel.receive(Done);
  far.close('It is restarting.');
  await expect(channel.receive(Done)).rejects.toBeInstanceOf(ChannelLost);
});

test('a message that is too big is refused before it is sent, and the link goes on', async () => {
  expect(() => near.open({ type: 'done', bytes: Buffer.alloc(MAX_FRAME_BYTES) })).toThrow('A frame may have');
  expect(await near.open({ type: 'done' }).receive(Done)).toEqual({ type: 'done' });
});
