import { existsSync, readFileSync } from 'node:fs';
import { FIRST_TENANT_UID, isRoot } from './folders.ts';
import type { Host } from './host.ts';

/** The settings that tell apart causes for which bubblewrap prints the same words. */
export interface Machine {
  appArmorRestricts: boolean;
  userNamespacesOff: boolean;
  seccompFiltered: boolean;
  /** A root runner in a user namespace, such as a rootless container's, that lacks the tenants' uids. */
  lacksTenantUids: boolean;
}

const read = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8').trim() : '');

export function readMachine(): Machine {
  const hasTenantUids = read('/proc/self/uid_map')
    .split('\n')
    .some((line) => {
      const [first = 0, , count = 0] = line.trim().split(/\s+/).map(Number);
      return first <= FIRST_TENANT_UID && FIRST_TENANT_UID < first + count;
    });
  return {
    appArmorRestricts: read('/proc/sys/kernel/apparmor_restrict_unprivileged_userns') === '1',
    userNamespacesOff: ['user/max_user_namespaces', 'kernel/unprivileged_userns_clone'].some(
      (setting) => read(`/proc/sys/${setting}`) === '0',
    ),
    seccompFiltered: /^Seccomp:\s+2$/m.test(read('/proc/self/status')),
    lacksTenantUids: isRoot() && !hasTenantUids,
  };
}

const CONTAINER_REMEDY = `With Docker, run the runner with:
  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined
With Kubernetes, set seccompProfile and appArmorProfile to Unconfined, procMount to Unmasked and hostUsers to false, and run as an ordinary user.`;

const appArmorRemedy = (bwrap: string): string => `Allow them for bubblewrap alone, with this AppArmor profile:

sudo tee /etc/apparmor.d/paddock-bwrap <<'END'
abi <abi/4.0>,
include <tunables/global>
profile paddock-bwrap "${bwrap}" flags=(unconfined) {
  userns,
}
END
sudo apparmor_parser -r /etc/apparmor.d/paddock-bwrap`;

function causeAndRemedy(message: string, host: Pick<Host, 'bwrap' | 'barrier'>, machine: Machine): [string, string] {
  const noNamespace = /creat\w+ (a )?new namespace/i.test(message);
  if (machine.lacksTenantUids) {
    return ['This user namespace has no uids for root to give to tenants.', 'Run the runner as an ordinary user.'];
  }
  if (/Unknown option/.test(message)) {
    return ['This bubblewrap is too old.', 'Install version 0.8 or later, which Debian 12 and Ubuntu 24.04 have.'];
  }
  if (host.barrier !== undefined && /^(unshare|mount|setpriv)\b/.test(message)) {
    return [
      `Tenants' uids cannot enter ${host.barrier}, and this runner may not mount its way around that.`,
      `Set PADDOCK_DATA_DIR to a folder such as /var/lib/paddock, or run: chmod o+x ${host.barrier}`,
    ];
  }
  if (/Can't (mkdir|create (file|mount))|execvp|failed to execute|command not found|shared libraries/.test(message)) {
    return [
      "The sandbox's system lacks a program or a mount point.",
      'PADDOCK_SANDBOX_ROOTFS must have bash, setsid and rg. A path in PADDOCK_SANDBOX_MOUNTS that lies in a system folder must exist there.',
    ];
  }
  if (/mount proc/.test(message)) {
    return ['A fresh /proc cannot be mounted, because the container has masked paths in its own.', CONTAINER_REMEDY];
  }
  if (noNamespace && machine.userNamespacesOff) {
    return [
      'User namespaces are switched off in the kernel.',
      'Switch them on with sysctl: user.max_user_namespaces=15000 and, where it exists, kernel.unprivileged_userns_clone=1',
    ];
  }
  const onlyAppArmorSaysSo = /uid map: Permission denied|RTM_NEW(ADDR|LINK): Operation not permitted/.test(message);
  if (onlyAppArmorSaysSo || (noNamespace && machine.appArmorRestricts && !machine.seccompFiltered)) {
    return ['AppArmor restricts user namespaces, as it does from Ubuntu 24.04 on.', appArmorRemedy(host.bwrap)];
  }
  if (noNamespace || /make \/ slave|pivot_root/.test(message)) {
    return ["Namespaces or mounts are refused, as by a container's seccomp or AppArmor profile.", CONTAINER_REMEDY];
  }
  return [
    'A sandbox did not start.',
    `Check that any user can run this, and that the data directory's file system has room and supports chown: ${host.bwrap} --unshare-all --ro-bind / / true`,
  ];
}

/** Turns the words of a sandbox that did not start into a cause and a remedy. */
export function explainFailure(
  message: string,
  host: Pick<Host, 'bwrap' | 'barrier'>,
  machine: Machine,
): { detail: string; remedy: string } {
  const [cause, remedy] = causeAndRemedy(message, host, machine);
  return { detail: `${cause} (${message})`, remedy };
}
