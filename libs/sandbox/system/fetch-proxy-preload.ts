/**
 * A CommonJS preload that sends `fetch` through the proxy in a Node that does not know NODE_USE_ENV_PROXY. It does nothing
 * until the first fetch, and leaves alone a program that has set a dispatcher of its own.
 */
export const FETCH_PROXY_PRELOAD = `'use strict';
const original = globalThis.fetch;
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');
const variable = (name) => process.env[name] ?? process.env[name.toUpperCase()] ?? '';

function connect({ protocol, hostname, port, servername }, done) {
  const secure = protocol === 'https:';
  const host = hostname.replace(/^\\[|]$/g, '');
  const target = { host, port: Number(port) || (secure ? 443 : 80) };
  const ready = (socket, event) => socket.once('error', done).once(event, () => done(null, socket.off('error', done)));
  const open = (socket) => {
    const named = servername || (require('node:net').isIP(host) ? undefined : host);
    if (secure) return ready(require('node:tls').connect({ ...target, socket, servername: named }), 'secureConnect');
    return socket ? done(null, socket) : ready(require('node:net').connect(target), 'connect');
  };
  const proxy = variable(secure ? 'https_proxy' : 'http_proxy');
  if (!proxy || variable('no_proxy').split(',').some((name) => name === host || name === '*')) return open();
  const path = (host.includes(':') ? '[' + host + ']' : host) + ':' + target.port;
  require('node:http')
    .request(proxy, { method: 'CONNECT', path, agent: false })
    .once('error', done)
    .once('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return open(socket);
      socket.destroy();
      done(new Error('The proxy answered ' + statusCode + ' for ' + path));
    })
    .end();
}

let settled = false;
function settle() {
  settled = true;
  if (process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) return;
  // Reading it loads Node's own undici, which sets the dispatcher unless there is one.
  void globalThis.Response;
  const Agent = globalThis[DISPATCHER]?.constructor;
  const options = Object.getOwnPropertySymbols(globalThis[DISPATCHER] ?? {}).find((key) => key.description === 'options');
  if (Agent?.name === 'Agent' && !globalThis[DISPATCHER][options]?.connect) globalThis[DISPATCHER] = new Agent({ connect });
}

if (original) {
  globalThis.fetch = function fetch(...given) {
    if (!settled) settle();
    return original(...given);
  };
}
`;
