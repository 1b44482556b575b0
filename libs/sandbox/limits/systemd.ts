import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { onHost } from '../base/host-command.ts';
import { isRoot } from '../files/ids.ts';

const WAIT_MS = 10_000;
const LOOK_MS = 10;

// This is the call that `systemd-run --scope -p Delegate=yes` makes for itself. Made for a process that is running, it
// leaves that process's parent, descriptors and environment as they are.
const START_SCOPE = `
XDG_RUNTIME_DIR=/run/user/$(id -u) busctl "$1" --timeout=${WAIT_MS / 1000} --allow-interactive-authorization=no \\
  call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager \\
  StartTransientUnit 'ssa(sv)a(sa(sv))' "$2" fail 3 PIDs au 1 "$3" Delegate b true CollectMode s inactive-or-failed 0`;

const read = (path: string): Promise<string> => readFile(path, 'utf8').catch(() => '');

/** Has systemd move this process to a cgroup that is delegated to it, and resolves to whether it did. */
export async function enterScope(): Promise<boolean> {
  // To a systemd outside this pid namespace, the pid would name another process.
  if ((await read('/proc/1/comm')) !== 'systemd\n') return false;
  // A system service stays in its unit, under the limits that its operator has set there.
  if (/^0::\/system\.slice\/.*\.service\b/m.test(await read('/proc/self/cgroup'))) return false;

  const scope = `paddock-${randomBytes(4).toString('hex')}.scope`;
  try {
    await onHost(START_SCOPE, [isRoot() ? '--system' : '--user', scope, String(process.pid)]);
  } catch {
    return false;
  }
  // The call only queues the move.
  for (let waited = 0; waited < WAIT_MS; waited += LOOK_MS) {
    if ((await read('/proc/self/cgroup')).includes(scope)) return true;
    await delay(LOOK_MS);
  }
  return false;
}
