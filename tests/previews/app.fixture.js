// The app in the sandbox. It serves on 127.0.0.1:3000, on [::1]:3001 and on an address that a preview does not reach.
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';

const { WebSocketServer } = createRequire('/opt/')('ws');
let connections = 0;
let flooded = 0;

function* flood() {
  for (const piece = Buffer.alloc(1e6); flooded < 200e6; flooded += piece.length) yield piece;
}

function answer(request, response) {
  const { method, url, headers, socket } = request;
  if (url === '/echo') return request.pipe(response);
  if (url === '/flood') return Readable.from(flood(), { objectMode: false }).pipe(response);
  if (url === '/deaf') return undefined;
  if (url === '/hang-up') return socket.destroy();
  if (url === '/events') return response.flushHeaders();
  if (url === '/sign-in') {
    response.writeHead(302, {
      location: `http://${headers.host}/home`,
      'set-cookie': ['a=1; Domain=localhost; Path=/', 'b=2;dOmAiN = .localhost'],
      'clear-site-data': '"cookies"',
    });
    return response.end();
  }
  return response.end(JSON.stringify({ method, url, headers, connection: socket.number, flooded }));
}

for (const [port, host] of [
  [3000, '127.0.0.1'],
  [3001, '::1'],
  [3002, '127.0.0.2'],
]) {
  const server = createServer(answer).listen(port, host);
  server.on('connection', (socket) => (socket.number = ++connections));
  new WebSocketServer({ server, path: '/' }).on('connection', (socket) =>
    socket.on('message', (data) => (String(data) === 'bye' ? socket.close(4000, 'Bye') : socket.send(data))),
  );
}
