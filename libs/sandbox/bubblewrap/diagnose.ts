import { randomUUID } from 'node:crypto';
import { messageOf } from '#protocol';
import { SetupError } from '#settings';
import { Cgroups } from './cgroups.ts';
import { bashScript, collect } from '../base/collect.ts';
import { explainFailure, readMachine } from './explain.ts';
import { isRoot, SessionFolders } from './folders.ts';
import { claimCgroups, CONTROLLERS } from './hierarchies.ts';
import { Holder, NO_WAY_OUT } from './holder.ts';
import { prepareHost, type Host } from './host.ts';
import { DEFAULT_LIMITS, type SandboxesOptions } from './options.ts';
import { findProgram, SANDBOX_PROGRAMS } from './programs.ts';
import { WORKSPACE, type Enforcement } from '../base/sandbox.ts';
import { isSupported } from './seccomp.ts';

/** One that is ok and has a remedy is a warning. */
export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  remedy?: string;
}

/** What has been seen to work here. */
export interface Proven {
  host: Host;
  cgroups: Cgroups;
  enforcement: Enforcement;
}

type Options = Omit<SandboxesOptions, 'idleMs'>;

const PROBE_MS = 30_000;
const LIMIT_NAMES = { memory: 'memory limit', pids: 'process limit', cpu: 'CPU limit' };
const OWN_UIDS = 'host uid per tenant';
const CGROUP_REMEDY = `Give Paddock a cgroup of its own: Delegate=yes in its systemd unit, or by hand:
  systemd-run ${isRoot() ? '' : '--user '}--scope -p Delegate=yes paddock start
In a container, /sys/fs/cgroup must be writable. Until then, memory and processes are only sampled.`;

function checkProgram({ program, aptPackage }: (typeof SANDBOX_PROGRAMS)[number]): Check {
  const path = findProgram(program);
  if (path !== undefined) return { name: program, ok: true, detail: path };
  const remedy = `Install it: sudo apt-get install ${aptPackage}`;
  return { name: program, ok: false, detail: `${program} was not found.`, remedy };
}

/** Takes the way of every real command, and closes the cgroups if it fails. No tenant has the number 0. */
async function probe(host: Host, cgroups: Cgroups): Promise<Cgroups> {
  const folders = new SessionFolders(host.root, { tenantId: 'probe', sessionId: randomUUID(), tenantNumber: 0 });
  try {
    const around = { host, cgroups, wayOut: NO_WAY_OUT, limits: DEFAULT_LIMITS, onError: () => undefined };
    const holder = await Holder.start(around, folders);
    const argv = bashScript('test -w "$1" && rg --version', WORKSPACE);
    const { outcome, stderr } = await collect(holder, { argv, readOnly: false, timeoutMs: PROBE_MS }, 4096).finally(
      () => holder.release(),
    );
    if (outcome.kind !== 'exited' || outcome.code !== 0) {
      throw new Error(stderr || `the test command ended with ${JSON.stringify(outcome)}`);
    }
    return cgroups;
  } catch (error) {
    await cgroups.close();
    throw error;
  } finally {
    await folders.remove();
  }
}

async function prove(host: Host): Promise<Proven> {
  // A cgroup that could be made may still refuse a limit or a member.
  const cgroups = await probe(host, new Cgroups(await claimCgroups())).catch(() => probe(host, new Cgroups([])));
  const lacking = CONTROLLERS.filter(
    (name) => !cgroups.hierarchies.some(({ controllers }) => controllers.includes(name)),
  );
  const missing = [...lacking.map((name) => LIMIT_NAMES[name]), ...(isRoot() ? [] : [OWN_UIDS])];
  return { host, cgroups, enforcement: { level: missing.length > 0 ? 'partial' : 'full', missing } };
}

function checkEnforcement({ cgroups, enforcement: { missing } }: Proven, requireFull = false): Check {
  const name = 'enforcement';
  if (missing.length === 0) return { name, ok: true, detail: `full, with cgroup v${cgroups.hierarchies[0]?.version}` };
  const remedies = [
    ...(missing.some((part) => part !== OWN_UIDS) ? [CGROUP_REMEDY] : []),
    ...(missing.includes(OWN_UIDS) ? ['Only a runner run by root can give each tenant a uid of its own.'] : []),
  ];
  const detail = `partial${requireFull ? ', but PADDOCK_SANDBOX_ENFORCEMENT is full' : ''}. Missing: ${missing.join(', ')}.`;
  return { name, ok: !requireFull, detail, remedy: remedies.join('\n') };
}

function explainHost(error: unknown, { dataDirectory }: Options): Pick<Check, 'detail' | 'remedy'> {
  if (error instanceof SetupError) {
    return {
      detail: error.message,
      remedy: 'Mend PADDOCK_SANDBOX_MOUNTS, PADDOCK_SANDBOX_ROOTFS or PADDOCK_HARNESSES_DIR.',
    };
  }
  const detail = `The data directory ${dataDirectory} cannot be used: ${messageOf(error)}`;
  return { detail, remedy: 'Set PADDOCK_DATA_DIR to a folder that this user owns.' };
}

/** Looks for the programs and, if all are there, starts a real sandbox. The caller must close the cgroups. */
export async function examine(options: Options): Promise<{ checks: Check[]; proven?: Proven }> {
  const name = 'sandbox';
  if (process.platform !== 'linux' || !isSupported(process.arch)) {
    const detail = 'Sandboxes need Linux on x86-64 or arm64.';
    return { checks: [{ name, ok: false, detail, remedy: 'Run Paddock in Docker or a VM.' }] };
  }
  const programs = SANDBOX_PROGRAMS.map(checkProgram);
  if (!programs.every((check) => check.ok)) return { checks: programs };
  let host: Host | undefined;
  try {
    host = await prepareHost(options);
    const proven = await prove(host);
    const started = { name, ok: true, detail: 'A sandbox started and ran a command.' };
    return { checks: [...programs, started, checkEnforcement(proven, options.requireFull)], proven };
  } catch (error) {
    const why = host ? explainFailure(messageOf(error), host, readMachine()) : explainHost(error, options);
    return { checks: [...programs, { name, ok: false, ...why }] };
  }
}

/** Every failed check has a remedy. */
export async function diagnose(options: Options): Promise<Check[]> {
  const { checks, proven } = await examine(options);
  await proven?.cgroups.close();
  return checks;
}
