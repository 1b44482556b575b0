import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, withDeadline } from '#protocol';
import { pullerOf, type HeldImage } from '../base/image.ts';
import type {
  Captured,
  Command,
  Outcome,
  PlacedFile,
  Placement,
  Sandbox,
  SandboxOwner,
  Unplaced,
} from '../base/sandbox.ts';
import { ChannelLost, ProtocolError, type Channel, type Message } from '../wire/channel.ts';
import type { Link } from '../wire/link.ts';
import {
  FromPlacing,
  FromProcess,
  Held,
  Inspected,
  Saved,
  WorkspaceReply,
  type Lease,
  type Refused,
  type WorkspaceRequest,
} from '../wire/messages.ts';
import { SandboxConnection } from './connection.ts';
import { CheckpointFailed, RunnerUnavailable, type RunnerLink, type RunnerLinks } from './links.ts';
import { CONNECT_MS, RemoteProcess } from './process.ts';

const RETRY_MS = 100;
/** By then Postgres has the runner as draining, so the call waits for it instead of being refused again. */
const DRAINING_MS = 500;

export interface RemoteOptions {
  links: RunnerLinks;
  /** Null if the session has no runner. */
  runnerId: string | null;
  owner: SandboxOwner;
  /** Whether the service knows that the session has files on the runner. */
  hasFiles: boolean;
  /** The version of those files. */
  version?: number;
  /** Left out by callers that only read, or only attach. */
  lease?: Lease;
  /** Ends `place` and `holdImage`, which can take long. */
  signal?: AbortSignal;
  /** Another worker may have started the durable commands, so they are attached to, and never started. */
  attachOnly?: boolean;
  /** The runner's boot for which that worker meant them. With it, the runner can tell that one was never started. */
  meantFor?: string;
  /** Called when a command has ended without running anything. */
  onNotStarted?(this: void): void;
  /** Takes the connections that the sandbox makes to its proxy while a command runs. */
  onConnection?(this: void, socket: SandboxConnection, readOnly: boolean): void;
  /** Called once a command is known to be running. */
  onStarted?(this: void): void;
}

/** A session's sandbox on its runner. */
export class RemoteSandbox implements Sandbox {
  /** What was learnt about the session's files. The copies that `with` makes share it. */
  #known: { hasFiles: boolean; version: number; hasOutputs?: boolean; hasWritten?: boolean };

  constructor(private readonly options: RemoteOptions) {
    this.#known = { hasFiles: options.hasFiles, version: options.version ?? 0 };
  }

  /** Whether the session has files on the runner that the service did not know of. */
  get hasMadeFiles(): boolean {
    return this.#known.hasFiles && !this.options.hasFiles;
  }

  /** Whether it has started a command that can write to the workspace. */
  get hasWritten(): boolean {
    return this.#known.hasWritten === true;
  }

  /** The same sandbox, with other options. */
  with(options: Partial<RemoteOptions>): RemoteSandbox {
    const copy = new RemoteSandbox({ ...this.options, ...options });
    copy.#known = this.#known;
    return copy;
  }

  onImage(digest: string): RemoteSandbox {
    return this.with({ owner: { ...this.options.owner, image: { digest } } });
  }

  /** An empty sandbox on the runner's own system, for `pullCommand`. It lasts until the next `holdImage`. */
  puller(onConnection: RemoteOptions['onConnection']): Pick<Sandbox, 'run'> {
    const { links, runnerId, owner, lease } = this.options;
    return new RemoteSandbox({ links, runnerId, owner: pullerOf(owner), lease, hasFiles: false, onConnection });
  }

  /** Has the runner keep an image for the session. @param isPulled Whether the session's puller has unpacked it. */
  async holdImage(digest: string, isPulled: boolean): Promise<HeldImage> {
    const receive = (channel: Channel) => channel.receive(Held);
    const held = await this.#ask({ type: 'image', digest, isPulled }, receive, this.options.signal);
    this.#known.hasFiles ||= held.isHeld;
    return held;
  }

  /** @param mayRepeat After a restore. A command that can write was meant for the files as they were, so its caller decides. */
  async run(
    command: Command,
    mayRepeat = command.readOnly === undefined && !(command.stdin instanceof Readable),
  ): Promise<Outcome> {
    const { attachOnly = false, meantFor, onConnection, onStarted, onNotStarted } = this.options;
    const end = await new RemoteProcess(command, {
      connect: (signal) => this.#connect(signal),
      target: this.#target,
      attachOnly,
      meantFor,
      onConnection,
      onAttached: () => {
        this.#known.hasFiles = true;
        this.#known.hasWritten ||= command.readOnly === false;
        onStarted?.();
      },
    }).run();
    if (end.type === 'ended') {
      // A runner that could not be asked is not waited for again, only to ask about outputs.
      this.#known.hasOutputs = end.hasOutputs ?? false;
      if (end.outcome.kind === 'not_started') onNotStarted?.();
      return end.outcome;
    }
    this.#known.hasOutputs = false;
    if (end.cause === 'draining') await sleep(DRAINING_MS);
    if (end.cause === 'missing' && (await this.#tryToRestore()) && mayRepeat) return this.run(command, false);
    return { kind: 'not_started', cause: 'lost' };
  }

  /**
   * Stores the family's files, and resolves to the id of the turn's checkpoint, if it has one.
   * @param isShared Other sessions will start from it.
   */
  checkpoint(reason: 'turn' | 'prepared' | 'interim', { isShared = false } = {}): Promise<string | null> {
    return this.#askGateway(reason, isShared);
  }

  /** Has the runner put the family's last checkpoint in place, unless it has the right files. */
  async restore(): Promise<void> {
    await this.#askGateway('restore');
    Object.assign(this.#known, { hasFiles: true, hasOutputs: undefined });
  }

  /** Stores the family's files and takes it from its runner, unless something of it is running there. */
  async release(): Promise<void> {
    await this.#askGateway('release');
  }

  /** Asks the runner to start the sandbox of a session that has no files yet. It neither waits nor fails. */
  warm(readOnly: boolean): void {
    const { owner } = this.options;
    if (this.#known.hasFiles || owner.workspaceOf) return;
    this.#connect(withDeadline(undefined, CONNECT_MS))
      .then(({ link }) => link.open({ type: 'warm', owner, readOnly }))
      .catch(() => undefined);
  }

  /** Until `signal` aborts, takes the proxy connections that no worker of a process takes. It starts nothing. */
  async serveNetwork(signal: AbortSignal): Promise<void> {
    const { sessionId } = this.options.owner;
    const serve = async (channel: Channel, link: Link): Promise<never> => {
      for (;;) {
        const message = await channel.receive(FromProcess);
        if (message.type !== 'connection') throw new ProtocolError('The runner has sent what was not asked for.');
        const socket = new SandboxConnection(link, sessionId, message.connectionId);
        this.options.onConnection?.(socket, message.readOnly);
      }
    };
    await this.#ask({ type: 'standby', sessionId }, serve, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  }

  async hasFiles(): Promise<boolean> {
    return this.#known.hasFiles || (this.options.runnerId !== null && (await this.#inspect()).hasFiles);
  }

  async hasOutputs(): Promise<boolean> {
    const { hasOutputs } = this.#known;
    // The last command's answer is used once, since a job may write there at any time.
    this.#known.hasOutputs = undefined;
    if (hasOutputs !== undefined || !this.#known.hasFiles) return hasOutputs ?? false;
    try {
      return (await this.#inspect()).hasOutputs;
    } catch (error) {
      // There may be some. The attempt to collect them tells the user if they cannot be read.
      if (error instanceof RunnerUnavailable) return true;
      throw error;
    }
  }

  /** Whether any process of the session is running. It starts nothing. */
  async isBusy(): Promise<boolean> {
    return this.options.runnerId !== null && (await this.#inspect()).isBusy;
  }

  async saveCapture(name: string, content: Buffer, maxBytes: number): Promise<Captured> {
    try {
      const { captured } = await this.#ask({ type: 'capture', name, maxBytes }, async (channel) => {
        await sendContent(channel, content.subarray(0, maxBytes));
        return channel.receive(Saved);
      });
      this.#known.hasFiles = true;
      return captured;
    } catch (error) {
      if (error instanceof RunnerUnavailable) return { problem: 'its runner is away' };
      throw error;
    }
  }

  async place(group: string, placements: readonly Placement[]): Promise<Unplaced[]> {
    if (placements.length === 0 && !this.#known.hasFiles) return [];
    const listed = placements.map((each) => ({ key: each.key, path: each.path, isFolder: 'files' in each }));
    try {
      const serve = (channel: Channel) => servePlacements(channel, placements);
      const { unplaced } = await this.#ask({ type: 'place', group, placements: listed }, serve, this.options.signal);
      this.#known.hasFiles ||= unplaced.length < placements.length;
      return unplaced;
    } catch (error) {
      if (!(error instanceof RunnerUnavailable)) throw error;
      return placements.map(({ path }) => ({ path, reason: `Nothing is at ${path}. ${messageOf(error)}` }));
    }
  }

  get #target() {
    const { owner, lease } = this.options;
    return { owner, lease, hasFiles: this.#known.hasFiles, version: this.#known.version };
  }

  async #connect(signal: AbortSignal): Promise<RunnerLink> {
    const { links, runnerId } = this.options;
    if (runnerId === null) throw new RunnerUnavailable('The session has no runner.');
    return links.to(runnerId, signal);
  }

  #inspect(): Promise<{ hasFiles: boolean; hasOutputs: boolean; isBusy: boolean }> {
    return this.#ask({ type: 'inspect' }, (channel) => channel.receive(Inspected));
  }

  #tryToRestore(): Promise<boolean> {
    return this.restore().then(
      () => true,
      (error: unknown) => (error instanceof RunnerUnavailable ? false : Promise.reject(error)),
    );
  }

  /** It takes as long as the files need, and the gateway bounds that. */
  async #askGateway(action: WorkspaceRequest['action'], isShared = false): Promise<string | null> {
    const { signal = new AbortController().signal } = this.options;
    const reply = await this.#ask(
      { type: 'workspace', action, isShared },
      (channel) => channel.receive(WorkspaceReply),
      signal,
    );
    if (reply.type === 'failed') throw new CheckpointFailed(reply.problem, reply.isDamaged);
    this.#known.version = reply.version;
    return reply.checkpointId;
  }

  /** For a request that is safe to repeat. */
  async #ask<Reply extends { type: string }>(
    request: Message,
    exchange: (channel: Channel, link: Link) => Promise<Reply | Refused>,
    signal = withDeadline(undefined, CONNECT_MS),
  ): Promise<Exclude<Reply, Refused>> {
    for (let restores = 0; ;) {
      const { link } = await this.#connect(withDeadline(signal, CONNECT_MS)).catch((error: unknown) => {
        throw error instanceof RunnerUnavailable
          ? error
          : new RunnerUnavailable("The session's runner cannot be reached.");
      });
      const channel = link.open({ ...request, ...this.#target });
      const close = (): void => channel.close();
      signal.addEventListener('abort', close);
      try {
        const reply = await exchange(channel, link);
        if (!('cause' in reply)) return reply as Exclude<Reply, Refused>;
        if (reply.cause !== 'missing')
          throw new RunnerUnavailable("The session's runner has refused the request. The session may have moved.");
        if (request.type === 'workspace' || restores++ > 0)
          throw new RunnerUnavailable("The session's runner no longer has its files.");
        await this.restore();
      } catch (error) {
        if (!(error instanceof ChannelLost)) throw error;
        await sleep(RETRY_MS);
      } finally {
        signal.removeEventListener('abort', close);
        close();
      }
    }
  }
}

async function sendContent(channel: Channel, content: PlacedFile['content']): Promise<void> {
  for await (const piece of content instanceof Uint8Array ? [content] : content) {
    if (!channel.isOpen) return;
    await channel.sendBytes({ type: 'bytes' }, piece);
  }
  await channel.send({ type: 'end' });
}

/** A runner can ask only for the placements that it was offered, and for each only once. */
async function servePlacements(channel: Channel, placements: readonly Placement[]) {
  const unsent = new Map(placements.entries());
  for (;;) {
    const message = await channel.receive(FromPlacing);
    if (message.type !== 'fetch') return message;
    const placement = unsent.get(message.index);
    if (!placement) throw new ProtocolError('The runner has asked for content that it was not offered.');
    unsent.delete(message.index);
    if ('content' in placement) {
      await sendContent(channel, placement.content());
      continue;
    }
    for await (const { path, executable = false, content } of placement.files()) {
      await channel.send({ type: 'file', path, executable });
      await sendContent(channel, content);
    }
    await channel.send({ type: 'end' });
  }
}
