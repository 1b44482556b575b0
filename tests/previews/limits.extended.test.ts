import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '#testing';
import { useStack, useTenant } from '../fixtures/stack.fixture.ts';
import { linkTo, MOUNTS, send, socketTo, startApp, visit } from './previews.fixture.ts';

const stack = useStack({ settings: MOUNTS });
const tenant = useTenant(stack);
/** More than the socket buffers on the way can hold, and a quarter of what each flood has. */
const BUFFERED_BYTES = 50e6;

async function settled(count) {
  for (let last = -1, now; ; last = now) {
    await sleep(500);
    if ((now = await count()) === last) return now;
  }
}

test('an upload goes no faster than the app reads it', async () => {
  const link = await linkTo(await startApp(stack, tenant), 3000);
  let sent = 0;
  function* flood() {
    for (const piece = Buffer.alloc(1e6); sent < 200e6; sent += piece.length) yield piece;
  }
  const upload = send(stack.gateway.url, link, { method: 'POST', path: '/deaf' }).on('error', () => undefined);
  Readable.from(flood(), { objectMode: false }).pipe(upload);
  expect(await settled(() => sent)).toBeLessThan(BUFFERED_BYTES);
  upload.destroy();
});

test('a download goes no faster than the client reads it, and is whole', async () => {
  const link = await linkTo(await startApp(stack, tenant), 3000);
  const [download] = await once(send(stack.gateway.url, link, { path: '/flood' }).end(), 'response');
  const flooded = async () => JSON.parse((await visit(stack.gateway.url, link)).text).flooded;
  expect(await settled(flooded)).toBeLessThan(BUFFERED_BYTES);
  let bytes = 0;
  for await (const chunk of download) bytes += chunk.length;
  expect(bytes).toBe(200e6);
}, 120_000);

test("a session has 64 connections, a tenant has its share of a gateway's, and closing one frees its place", async () => {
  const link = await linkTo(await startApp(stack, tenant), 3000);
  const small = await stack.add('gateway', { PADDOCK_MAX_PREVIEW_CONNECTIONS: '8' });
  for (const [gateway, most, words] of [
    [small, 6, 'PADDOCK_MAX_PREVIEW_CONNECTIONS'],
    [stack.gateway, 64, '64 connections'],
  ]) {
    const sockets = [];
    while (sockets.length < most) sockets.push(await socketTo(gateway.url, link));
    expect(await visit(gateway.url, link)).toMatchObject({ status: 503, text: expect.stringContaining(words) });
    sockets.pop().terminate();
    await eventually(async () => (await visit(gateway.url, link)).status === 200);
    for (const socket of sockets) socket.terminate();
  }
});

test('a gateway that stops closes its WebSockets, and the link goes on working at another', async () => {
  const link = await linkTo(await startApp(stack, tenant), 3000);
  const gateway = await stack.add('gateway');
  const socket = await socketTo(gateway.url, link);
  await Promise.all([once(socket, 'close'), gateway.stop()]);
  expect((await visit(stack.gateway.url, link)).status).toBe(200);
});
