import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { Host } from './host.ts';
import { coverInherited } from './inherited.ts';
import { PROXY_PORT } from './sandbox.ts';

const SENDMSG = process.arch === 'x64' ? 46 : 211;

// A socket stays in the network in which it was made, whoever holds it. Node cannot enter another network, and a second
// Node would cost many times a whole sandbox. So Perl, with no module loaded, makes the socket and sends it over
// descriptor 3 as a Node child would: a line of JSON, with a struct msghdr whose SCM_RIGHTS hold the socket.
const LISTEN = `
socket(S, 2, 1, 0) && bind(S, pack("S n C4 x8", 2, ${PROXY_PORT}, 127, 0, 0, 1)) && listen(S, 511) or die "listen: $!";
$text = qq({"cmd":"NODE_HANDLE","type":"net.Native","msg":"listening"}\\n);
$part = pack("P Q", $text, length $text);
$rights = pack("Q i i i x4", 20, 1, 1, fileno S);
$message = pack("x16 P Q P Q x8", $part, 1, $rights, length $rights);
syscall(${SENDMSG}, 3, $message, 0) > 0 or die "sendmsg: $!";
sysread(STDIN, $end, 1);`;

/** Listens at the proxy's address in a holder's network. No process stands between the sandbox and the worker. */
export async function listenInside(
  host: Host,
  holder: { cwd: string; uid: number | undefined },
  accept: (socket: Socket) => void,
): Promise<Server> {
  const child = spawn(
    host.nsenter,
    ['--user=ns/user', '--net=ns/net', '--preserve-credentials', host.perl, '-e', LISTEN],
    {
      ...holder,
      gid: holder.uid,
      env: {},
      detached: true,
      stdio: coverInherited(['pipe', 'ignore', 'pipe', 'ipc']),
    },
  );
  let complaint = '';
  child.stderr?.on('data', (chunk: Buffer) => (complaint += chunk.toString()));
  const handle = await new Promise((resolve, reject) => {
    child.on('message', (_message, sent) => resolve(sent)).on('error', reject);
    child.on('close', () => reject(new Error(`The way to the proxy could not be opened: ${complaint.trim()}`)));
  }).finally(() => child.stdin?.destroy());
  const server = createServer({ noDelay: true }, accept).listen(handle);
  await once(server, 'listening');
  // A connection that cannot be accepted is that client's failure alone.
  return server.on('error', () => undefined);
}
