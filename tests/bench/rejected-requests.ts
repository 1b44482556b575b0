import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { WebSocket } from 'ws';
import { DEVICE_SOCKET_PATH } from '#protocol';
import type { Http, Stack } from '#testing';
import { percentile, memoryMb, type Figure } from './figures.ts';

const BYTES = 30_000_000;
const RUNS = 5;

/** The time that all threads of a process have spent on a CPU. */
const cpuMs = (pid: number | undefined): number =>
  readdirSync(`/proc/${pid}/task`)
    .map((thread) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10) / 1e6)
    .reduce((sum, ms) => sum + ms);

async function refusedFrame({ url }: Http, path: string, key: string | null, frame: Buffer): Promise<void> {
  const socket = new WebSocket(url.replace('http', 'ws') + path, { headers: { authorization: `Bearer ${key}` } });
  await once(socket, 'open');
  socket.send(frame, { binary: false });
  const answer = (await Promise.race([once(socket, 'message'), once(socket, 'close')])).join(' ');
  socket.terminate();
  if (!/too_large|values|^1009/.test(answer)) throw new Error(`A frame was not refused for its size: ${answer}`);
}

export async function rejectedRequestFigures(stack: Stack): Promise<Figure[]> {
  const { http } = await stack.tenant();
  const { token } = await http.call('createDevice', { body: { name: 'bench' } });
  const { credential } = await http.call('enrolDevice', { body: { token } });
  const small = Buffer.from(`[${'{"a":1},'.repeat(BYTES / 8)}1]`);
  const text = Buffer.from(JSON.stringify({ surprise: 'x'.repeat(BYTES) }));
  const content = Array.from({ length: 100 }, () => ({ type: 'text', text: 'a', surprise: 1 }));
  const wrong = { events: Array.from({ length: 120 }, () => ({ type: 'user.message', content })) };
  const cases = {
    '30 MB of small values by REST': () => http.refusal('createSession', { body: small }),
    'The same as a frame': () => refusedFrame(http, '/v1/ws', http.key, small),
    "The same as a device's frame": () => refusedFrame(http, DEVICE_SOCKET_PATH, credential, small),
    '12 MB of them as a frame': () => refusedFrame(http, '/v1/ws', http.key, small.subarray(0, 12_000_000)),
    '30 MB of text in an unknown field': () => http.refusal('createSession', { body: text }),
    '12,000 blocks with an unknown field': () => http.refusal('sendEvents', { params: { id: 'a' }, body: wrong }),
  };

  const { gateway } = stack;
  const figures: Figure[] = [];
  for (const [label, refuse] of Object.entries(cases)) {
    const [times, growths]: [number[], number[]] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      // This resets the process's peak memory, VmHWM.
      writeFileSync(`/proc/${gateway.pid}/clear_refs`, '5');
      const [cpu, memory] = [cpuMs(gateway.pid), memoryMb(gateway)];
      await refuse();
      times.push(cpuMs(gateway.pid) - cpu);
      growths.push(memoryMb(gateway, 'VmHWM') - memory);
    }
    figures.push(
      { label: `${label}: CPU, p50`, value: percentile(times, 0.5), unit: 'ms' },
      { label: `${label}: most added memory`, value: Math.max(...growths), unit: 'MB' },
    );
  }
  return figures;
}
