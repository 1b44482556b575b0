import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import type { TestServer } from '#testing';

/** A round-robin TCP balancer in front of the gateways. It has no health check, so a paused gateway still gets connections. */
export async function startBalancer(gateways: TestServer[]): Promise<{ url: string; close(): void }> {
  const ports = gateways.map(({ url }) => Number(new URL(url).port));
  const clients = new Set<Socket>();
  let turn = 0;

  function forward(client: Socket, [port, ...others]: number[]): void {
    if (port === undefined || client.destroyed) return void client.destroy();
    const gateway = connect({ port, host: '127.0.0.1', noDelay: true });
    const refused = () => forward(client, others);
    client.once('close', () => gateway.destroy());
    gateway.once('error', refused).once('connect', () => {
      gateway.off('error', refused).on('error', () => client.destroy());
      client.pipe(gateway).pipe(client);
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on('error', () => client.destroy()).on('close', () => clients.delete(client));
    const first = turn++ % ports.length;
    forward(client, [...ports.slice(first), ...ports.slice(0, first)]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
