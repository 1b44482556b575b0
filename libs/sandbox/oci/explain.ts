import { existsSync, readFileSync } from 'node:fs';
import type { SandboxRuntime } from '#protocol';
import { FIRST_TENANT_UID, isRoot } from '../files/ids.ts';
import { findProgram } from './programs.ts';
import { RUNTIME_PROGRAMS } from './runtime.ts';

/** The facts that tell apart causes for which a runtime prints the same words. */
export interface Machine {
  runtime: SandboxRuntime;
  /** The runtime's path. */
  program: string;
  isRoot: boolean;
  appArmorRestricts: boolean;
  userNamespacesOff: boolean;
  seccompFiltered: boolean;
  /** A root runner in a user namespace, such as a rootless container's, that lacks the tenants' uids. */
  lacksTenantUids: boolean;
}

const read = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8').trim() : '');

export function readMachine(runtime: SandboxRuntime = 'namespaces'): Machine {
  const hasTenantUids = read('/proc/self/uid_map')
    .split('\n')
    .some((line) => {
      const [first = 0, , count = 0] = line.trim().split(/\s+/).map(Number);
      return first <= FIRST_TENANT_UID && FIRST_TENANT_UID < first + count;
    });
  return {
    runtime,
    program: findProgram(RUNTIME_PROGRAMS[runtime]) ?? '',
    isRoot: isRoot(),
    appArmorRestricts: read('/proc/sys/kernel/apparmor_restrict_unprivileged_userns') === '1',
    userNamespacesOff: ['user/max_user_namespaces', 'kernel/unprivileged_userns_clone'].some(
      (setting) => read(`/proc/sys/${setting}`) === '0',
    ),
    seccompFiltered: /^Seccomp:\s+2$/m.test(read('/proc/self/status')),
    lacksTenantUids: isRoot() && !hasTenantUids,
  };
}

const CONTAINER_REMEDY =
  'Run the runner as root in a privileged container: --privileged with Docker, securityContext.privileged with Kubernetes.';

const appArmorRemedy = (program: string): string => `Allow them for the runtime alone, with this AppArmor profile:

sudo tee /etc/apparmor.d/paddock-runtime <<'END'
abi <abi/4.0>,
include <tunables/global>
profile paddock-runtime "${program}" flags=(unconfined) {
  userns,
}
END
sudo apparmor_parser -r /etc/apparmor.d/paddock-runtime`;

function causeAndRemedy(message: string, machine: Machine): [string, string] {
  const isRefused = /not permitted|permission denied|no space left|user namespace/i.test(message);
  if (machine.lacksTenantUids) {
    return ['This user namespace has no uids for root to give to tenants.', 'Run the runner as an ordinary user.'];
  }
  if (machine.runtime === 'gvisor' && !machine.isRoot) {
    return ['gVisor needs a runner that is root.', 'Run it as root, or set PADDOCK_SANDBOX_RUNTIME=namespaces.'];
  }
  if (/overlay2|flag provided but not defined/.test(message)) {
    return ['The runtime is too old.', 'Install runc 1.1, or a runsc of July 2024 or later, as Debian 13 has.'];
  }
  if (/overlay|wrong fs type/.test(message) && !isRefused) {
    return [
      "The sandbox's system cannot be mounted as an overlay.",
      'Put PADDOCK_DATA_DIR on a local file system, such as ext4 or XFS: in a container, on a volume. A runner that is not root also needs Linux 5.11, and no mount within /usr.',
    ];
  }
  if (isRefused && machine.userNamespacesOff) {
    return [
      'User namespaces are switched off in the kernel.',
      'Switch them on with sysctl: user.max_user_namespaces=15000 and, where it exists, kernel.unprivileged_userns_clone=1',
    ];
  }
  if (isRefused && machine.appArmorRestricts && !machine.isRoot && !machine.seccompFiltered) {
    return ['AppArmor restricts user namespaces, as it does from Ubuntu 24.04 on.', appArmorRemedy(machine.program)];
  }
  if (isRefused) return ['Namespaces or mounts are refused, as they are in an ordinary container.', CONTAINER_REMEDY];
  return [
    'A sandbox did not start.',
    "Check that the data directory's file system has room, and supports chown and named pipes.",
  ];
}

/** Turns the words of a sandbox that did not start into a cause and a remedy. */
export function explainFailure(message: string, machine: Machine): { detail: string; remedy: string } {
  const [cause, remedy] = causeAndRemedy(message, machine);
  return { detail: `${cause} (${message})`, remedy };
}
