import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { Answer } from '../network/git.fixture.ts';

export async function serve(address: string, answer: Answer): Promise<{ url: string; close: () => void }> {
  const server = createServer((request, response) => {
    const { method = '', url = '', headers } = request;
    buffer(request)
      .then((body) => answer({ method, url, headers, body }, response))
      .catch(() => response.destroy());
  });
  await once(server.listen(0, address), 'listening');
  const url = `http://${address}:${(server.address() as AddressInfo).port}`;
  return { url, close: () => server.close().closeAllConnections() };
}
