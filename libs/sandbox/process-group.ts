import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { head } from '#protocol';
import { hasCode } from './folders.ts';
import { STATUS_FD } from './recipe.ts';

const MAX_REPORT_CHARS = 2000;
const EMPTYING_POLLS = 200;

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
    options: Pick<SpawnOptions, 'cwd' | 'uid' | 'stdio'>,
  ): Promise<ProcessGroup> {
    const leader = spawn(program, args, { ...options, gid: options.uid, env: {}, detached: true });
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

  /** bubblewrap reports `exit-code` only if the sandbox was set up and its program ended before bubblewrap did. */
  status(field: 'child-pid' | 'exit-code'): number | undefined {
    const value = new RegExp(`"${field}": (\\d+)\\D`).exec(this.#status)?.[1];
    return value === undefined ? undefined : Number(value);
  }

  /**
   * Kills the group and waits until it is empty. An init is the last of its namespace to go, so all that the sandbox ran
   * has then ended. The wait is bounded, because a machine whose own init does not reap keeps the dead in the group.
   */
  async kill(): Promise<void> {
    // Once the leader has been reaped, its number may be another's. By then --die-with-parent has taken over.
    if (this.#leader.exitCode === null && this.#leader.signalCode === null) this.#signal('SIGKILL');
    for (let polls = 0; polls < EMPTYING_POLLS && this.#signal(0); polls++) await delay(5);
  }

  #signal(signal: 'SIGKILL' | 0): boolean {
    try {
      return this.pid !== undefined && process.kill(-this.pid, signal);
    } catch (error) {
      if (hasCode(error, 'ESRCH', 'EPERM')) return false;
      throw error;
    }
  }
}
