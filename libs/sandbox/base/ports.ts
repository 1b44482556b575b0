import type { ListeningPort } from '#protocol';
import { bashScript, collect } from './collect.ts';
import { PROXY_PORT, type Command, type Sandbox } from './sandbox.ts';

/** The exit code of `connectCommand` if nothing takes the connection. */
export const NOT_LISTENING = 111;

const MAX_SOCKETS = 1000;
const MAX_LINE_BYTES = 256;
const LIST_MS = 10_000;

// 0A is the state LISTEN. A kernel without IPv6 has no tcp6.
const LIST = `grep -ohsE '^ *[0-9]+: [^ ]+ [^ ]+ 0A ' /proc/net/tcp /proc/net/tcp6 | head -n ${MAX_SOCKETS}`;
/** The wildcards, 127.0.0.1 (also mapped into IPv6) and ::1, as a little-endian kernel prints them. */
const REACHABLE = /^(0+|(0{16}FFFF0000)?0100007F|0{24}01000000)$/;

// With -t 0, socat exits as soon as the server closes, which is the only way for the caller to learn of that.
const CONNECT = `
{ exec 3<>"/dev/tcp/127.0.0.1/$1" || exec 3<>"/dev/tcp/::1/$1"; } 2>/dev/null || exit ${NOT_LISTENING}
exec socat -t 0 STDIO FD:3,nodelay`;

/** The TCP ports that listen in the sandbox, in order, apart from its proxy's. Rejects if they cannot be read. */
export async function listeningPorts(sandbox: Pick<Sandbox, 'run'>, signal?: AbortSignal): Promise<ListeningPort[]> {
  const command = { argv: bashScript(LIST), timeoutMs: LIST_MS, signal };
  const { outcome, stdout } = await collect(sandbox, command, MAX_SOCKETS * MAX_LINE_BYTES);
  if (outcome.kind !== 'exited') throw new Error(`The ports could not be listed: ${JSON.stringify(outcome)}`);
  const ports = new Map<number, boolean>();
  for (const [, address = '', hex = ''] of stdout.toString().matchAll(/^ *\d+: ([\dA-F]+):([\dA-F]{4}) /gm)) {
    const port = Number.parseInt(hex, 16);
    if (port > 0 && port !== PROXY_PORT) ports.set(port, ports.get(port) === true || REACHABLE.test(address));
  }
  return [...ports].map(([port, previewable]) => ({ port, previewable })).toSorted((a, b) => a.port - b.port);
}

/** A command whose input and output are a TCP connection to a port on the sandbox's loopback. */
export function connectCommand(port: number): Pick<Command, 'argv' | 'timeoutMs' | 'expendable'> {
  return { argv: bashScript(CONNECT, String(port)), timeoutMs: Infinity, expendable: true };
}
