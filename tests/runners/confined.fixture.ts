import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { WebSocket, WebSocketServer } from 'ws';
import { scratchDirectory, TestServer, type Stack } from '#testing';

const PORT = 4000;

/** Runs inside the runner, and leads one port of its loopback to a Unix socket. */
const bridgeTo = (path: string): string => `
  const net = require('node:net');
  net.createServer((near) => {
    const far = net.connect(${JSON.stringify(path)});
    for (const [from, to] of [[near, far], [far, near]]) from.on('error', () => to.destroy()).pipe(to);
  }).listen(${PORT}, '127.0.0.1').unref();`;

/**
 * Starts a runner in a network namespace that has only loopback. Its one way out leads to the stack's gateway, through
 * a proxy that keeps each frame, since a client masks its frames on the wire.
 */
export async function confinedRunner(stack: Stack, token: string) {
  const folder = scratchDirectory();
  const [socketPath, bridge] = [join(folder, 'socket'), join(folder, 'bridge.cjs')];
  const traffic: Buffer[] = [];
  const http = createServer().unref();
  const server = new WebSocketServer({ noServer: true });
  http.on('upgrade', (request, socket, head) => {
    const headers = Object.entries(request.headers).filter(([name]) => /^(authorization|paddock-)/.test(name));
    const gateway = new WebSocket(stack.gateway.url + request.url, { headers: Object.fromEntries(headers) });
    gateway.on('error', () => socket.destroy());
    gateway.once('open', () =>
      server.handleUpgrade(request, socket, head, (runner) => {
        pass(runner, gateway, traffic);
        pass(gateway, runner, traffic);
      }),
    );
  });
  await once(http.listen(socketPath), 'listening');
  writeFileSync(bridge, bridgeTo(socketPath));

  const runner = new TestServer('runner', {
    PADDOCK_URL: `http://127.0.0.1:${PORT}`,
    PADDOCK_RUNNER_TOKEN: token,
    PADDOCK_DATA_DIR: scratchDirectory(),
    NODE_OPTIONS: `--require ${bridge}`,
  });
  runner.wrapper = ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
  stack.servers.push(runner);
  return { runner: await runner.start(), traffic };
}

function pass(from: WebSocket, to: WebSocket, traffic: Buffer[]): void {
  from.on('message', (frame: Buffer) => {
    traffic.push(frame);
    to.send(frame);
  });
  from.on('error', () => to.terminate()).on('close', () => to.terminate());
}
