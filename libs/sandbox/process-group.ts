import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { Duplex } from 'node:stream';
import { head } from '#protocol';
import { hasCode } from './folders.ts';
import { coverInherited, type Stdio } from './inherited.ts';
import { STATUS_FD } from './recipe.ts';

const MAX_REPORT_CHARS = 2000;

/**
 * A bubblewrap and the init of its pid namespace, in a process group of their own, where a terminal's Ctrl-C does not
 * reach them. They get none of the worker's variables.
 */
export class ProcessGroup {
  readonly #leader: ChildProcess;
  /** Resolves when every holder of the output has ended, with whether a signal killed the leader. */
  readonly closed: Promise<{ signalled: boolean }>;
  #status = '';
  #complaint = '';

  private constructor(leader: ChildProcess) {
    this.#leader = leader;
    this.closed = new Promise((resolve) => leader.on('close', (_code, signal) => resolve({ signalled: !!signal })));
    // A program need not read its input, and how it ended is known from the status.
    for (const stream of leader.stdio) stream?.on('error', () => stream.destroy());
    this.channel(STATUS_FD).on('data', (chunk: Buffer) => (this.#status += chunk.toString()));
    this.channel(2).on('data', (chunk: Buffer) => {
      if (this.#complaint.length < MAX_REPORT_CHARS) this.#complaint += chunk.toString();
    });
  }

  static async start(
    [program = '', ...args]: string[],
    { cwd, uid, stdio }: { cwd: string; uid: number | undefined; stdio: Stdio },
  ): Promise<ProcessGroup> {
    const leader = spawn(program, args, { cwd, uid, gid: uid, stdio: coverInherited(stdio), env: {}, detached: true });
    if (leader.pid === undefined) await once(leader, 'spawn');
    return new ProcessGroup(leader);
  }

  get pid(): number | undefined {
    return this.#leader.pid;
  }

  /** The start of the standard error, which says why a sandbox did not start. */
  get complaint(): string {
    return head(this.#complaint, MAX_REPORT_CHARS).trim() || 'bubblewrap ended without a message';
  }

  channel(descriptor: number): Duplex {
    const stream = this.#leader.stdio[descriptor];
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
    // Once the leader has been reaped, its number may be another's. By then --die-with-parent has taken over.
    const { pid, exitCode, signalCode } = this.#leader;
    if (pid === undefined || exitCode !== null || signalCode !== null) return;
    try {
      process.kill(-pid, 'SIGKILL');
    } catch (error) {
      if (!hasCode(error, 'ESRCH')) throw error;
    }
  }

  /** An init is the last of its namespace to go, so all that the sandbox ran has ended when none of the group is alive. */
  async hasLivingMember(): Promise<boolean> {
    try {
      if (this.pid !== undefined) process.kill(-this.pid, 0);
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
