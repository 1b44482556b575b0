import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { Duplex } from 'node:stream';
import { head } from '#protocol';
import { hasCode } from './folders.ts';
import { coverInherited, type Stdio } from './inherited.ts';
import { STATUS_FD } from './recipe.ts';

const MAX_REPORT_CHARS = 2000;

interface Leader {
  pid: number;
  /** The other ends of its descriptors. */
  channels: readonly unknown[];
  /** Resolves when every holder of the output has ended, with whether a signal killed the leader. */
  closed: Promise<{ signalled: boolean }>;
  /** False once it has been reaped, when its number may be another's. */
  holdsPid(): boolean;
}

/**
 * A bubblewrap and the init of its pid namespace, in a process group of their own, where a terminal's Ctrl-C does not
 * reach them. They get none of the runner's variables.
 */
export class ProcessGroup {
  readonly pid: number;
  readonly closed: Leader['closed'];
  readonly #leader: Leader;
  #status = '';
  #complaint = '';

  constructor(leader: Leader) {
    this.#leader = leader;
    this.pid = leader.pid;
    this.closed = leader.closed;
    this.channel(STATUS_FD).on('data', (chunk: Buffer) => (this.#status += chunk.toString()));
    this.channel(2).on('data', (chunk: Buffer) => {
      if (this.#complaint.length < MAX_REPORT_CHARS) this.#complaint += chunk.toString();
    });
  }

  /** As a child of the runner itself. */
  static async spawn([program = '', ...args]: string[], uid: number | undefined, stdio: Stdio): Promise<ProcessGroup> {
    const child = spawn(program, args, {
      cwd: '/',
      uid,
      gid: uid,
      stdio: coverInherited(stdio),
      env: {},
      detached: true,
    });
    if (child.pid === undefined) throw ((await once(child, 'error')) as [Error])[0];
    // A program need not read its input, and how it ended is known from the status.
    for (const stream of child.stdio) stream?.on('error', () => stream.destroy());
    return new ProcessGroup({
      pid: child.pid,
      channels: child.stdio,
      closed: new Promise((resolve) => child.on('close', (_code, signal) => resolve({ signalled: !!signal }))),
      holdsPid: () => child.exitCode === null && child.signalCode === null,
    });
  }

  /** The start of the standard error, which says why a sandbox did not start. */
  get complaint(): string {
    return head(this.#complaint, MAX_REPORT_CHARS).trim() || 'bubblewrap ended without a message';
  }

  channel(descriptor: number): Duplex {
    const stream = this.#leader.channels[descriptor];
    if (!(stream instanceof Duplex)) throw new Error(`Descriptor ${descriptor} is not a pipe`);
    return stream;
  }

  /** All that the group will read from a descriptor. */
  send(descriptor: number, content: string | Buffer): void {
    this.channel(descriptor).end(content).resume();
  }

  /** bubblewrap reports `exit-code` only if the sandbox was set up and its program ended before bubblewrap did. */
  status(field: 'child-pid' | 'exit-code'): number | undefined {
    const value = new RegExp(`"${field}": (\\d+)\\D`).exec(this.#status)?.[1];
    return value === undefined ? undefined : Number(value);
  }

  kill(): void {
    // By then --die-with-parent has taken over.
    if (!this.#leader.holdsPid()) return;
    try {
      process.kill(-this.pid, 'SIGKILL');
    } catch (error) {
      if (!hasCode(error, 'ESRCH')) throw error;
    }
  }

  /** An init is the last of its namespace to go, so all that the sandbox ran has ended when none of the group is alive. */
  async hasLivingMember(): Promise<boolean> {
    try {
      process.kill(-this.pid, 0);
    } catch (error) {
      if (hasCode(error, 'ESRCH')) return false;
    }
    // The signal also counts zombies, which may wait a long time to be reaped.
    for (const name of await readdir('/proc')) {
      if (!/^\d+$/.test(name)) continue;
      const stat = await readFile(`/proc/${name}/stat`, 'latin1').catch(() => '');
      const [state, , group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      if (Number(group) === this.pid && state !== 'Z') return true;
    }
    return false;
  }
}
