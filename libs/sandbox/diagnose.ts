import { randomUUID } from 'node:crypto';
import { messageOf } from '#protocol';
import { bashScript, collect } from './collect.ts';
import { explainFailure, readMachine } from './explain.ts';
import { SessionFolders } from './folders.ts';
import { Holder, NO_WAY_OUT } from './holder.ts';
import { prepareHost, type Host, type HostOptions } from './host.ts';
import { findProgram, SANDBOX_PROGRAMS } from './programs.ts';
import { WORKSPACE } from './sandbox.ts';
import { Watchdog } from './watchdog.ts';

export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  remedy?: string;
}

const PROBE_MS = 30_000;

function checkProgram({ program, aptPackage }: (typeof SANDBOX_PROGRAMS)[number]): Check {
  const path = findProgram(program);
  if (path !== undefined) return { name: program, ok: true, detail: path };
  const remedy = `Install it: sudo apt-get install ${aptPackage}`;
  return { name: program, ok: false, detail: `${program} was not found.`, remedy };
}

/** Takes the way of every real command. No tenant has the number 0. */
async function probe(host: Host): Promise<void> {
  const folders = new SessionFolders(host.root, { tenantId: 'probe', sessionId: randomUUID(), tenantNumber: 0 });
  const watchdog = new Watchdog(Infinity);
  try {
    const holder = await Holder.start(host, folders, watchdog, NO_WAY_OUT);
    const argv = bashScript('test -w "$1" && rg --version', WORKSPACE);
    const { outcome, stderr } = await collect(holder, { argv, readOnly: false, timeoutMs: PROBE_MS }, 4096).finally(
      () => holder.release(),
    );
    if (outcome.kind !== 'exited' || outcome.code !== 0) {
      throw new Error(stderr || `the test command ended with ${JSON.stringify(outcome)}`);
    }
  } finally {
    await watchdog.end();
    await folders.remove();
  }
}

async function checkSandbox(options: HostOptions): Promise<Check> {
  const name = 'sandbox';
  let host: Host;
  try {
    host = await prepareHost(options);
  } catch (error) {
    const detail = `The data directory ${options.dataDirectory} cannot be used: ${messageOf(error)}`;
    return { name, ok: false, detail, remedy: 'Set PADDOCK_DATA_DIR to a folder that this user owns.' };
  }
  try {
    await probe(host);
    return { name, ok: true, detail: 'A sandbox started and ran a command.' };
  } catch (error) {
    return { name, ok: false, ...explainFailure(messageOf(error), host, readMachine()) };
  }
}

/** Looks for the programs and, if all are there, starts a real sandbox. Every failed check has a remedy. */
export async function diagnose(options: HostOptions): Promise<Check[]> {
  if (process.platform !== 'linux') {
    return [{ name: 'sandbox', ok: false, detail: 'Sandboxes need Linux.', remedy: 'Run Paddock in Docker or a VM.' }];
  }
  const programs = SANDBOX_PROGRAMS.map(checkProgram);
  return programs.every((check) => check.ok) ? [...programs, await checkSandbox(options)] : programs;
}
