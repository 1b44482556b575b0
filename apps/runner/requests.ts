import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  Bytes,
  MAX_LISTED,
  ToPlacing,
  ToProcess,
  type Channel,
  type PlacedFile,
  type Placement,
  type Refused,
  type Request,
  type RequestOf,
  type Sandboxes,
} from '#sandbox';
import type { Process } from './processes/process.ts';
import type { ProcessTable } from './processes/table.ts';

const PLACED_GROUPS = ['files', 'skills'];

/** Serves the service's requests. libs/sandbox/wire/messages.ts says what each exchanges. */
export class Requests {
  /** Once set, no call or agent program is started. */
  draining = false;
  /** Once set, nothing at all is started, so that the last checkpoints are whole. */
  isClosing = false;
  /** Once set, the log may lack the results of processes that have been forgotten here. */
  isLogRestored = false;

  constructor(
    private readonly boot: string,
    private readonly sandboxes: Sandboxes,
    private readonly processes: ProcessTable,
  ) {}

  async serve(request: Exclude<Request, { type: 'watch' }>, channel: Channel): Promise<void> {
    switch (request.type) {
      case 'start':
        return this.#start(request, channel);
      case 'attach':
        return this.#resume(request, channel);
      case 'kill':
        return this.processes.get(request.sessionId, request.id)?.stop('aborted');
      case 'forget':
        return request.ids.forEach((id) => this.processes.forget(id));
      case 'totals':
        return this.sandboxes.disk.sizes.onRecorded(request);
      case 'standby':
        return this.processes.addStandby(request.sessionId, channel);
      case 'accept':
        return this.processes.connections.accept(request.sessionId, request.connectionId, channel);
      case 'pause_timeouts':
        return this.processes.timeouts.pauseUntil(request.sessionId, channel.closed);
      case 'warm':
        return this.draining ? undefined : this.sandboxes.warm(request.owner, request.readOnly);
      case 'list':
        return this.#list(channel);
      case 'save':
      case 'restore':
        return this.sandboxes.workspaces.serve(request, channel);
      case 'ignore':
        return this.sandboxes.workspaces.copies.ignore(request.sessions);
      case 'purge':
        return this.#purge(request, channel);
      default:
        return channel.send(this.#refusalOf(request) ?? (await this.#useFiles(request, channel)));
    }
  }

  #refusalOf({ owner, lease, hasFiles, version }: Extract<Request, { hasFiles: boolean }>): Refused | undefined {
    if (!this.processes.admits(owner.sessionId, lease)) return { type: 'refused', cause: 'stale' };
    return hasFiles && !this.sandboxes.hasVersion(owner, version) ? { type: 'refused', cause: 'missing' } : undefined;
  }

  async #start(request: RequestOf<'start'>, channel: Channel): Promise<void> {
    const { id, owner, lease, program } = request;
    const from = { stdout: 0, stderr: 0 };
    if (request.boot !== this.boot) return this.#attach(undefined, channel, from);
    // A command starts only once its whole input is here, so that a broken link cannot cut that short.
    const input = program.lifetime === 'interactive' ? new PassThrough() : await wholeInput(channel);
    const isRefused = this.draining && (program.lifetime !== 'leased' || this.isClosing);
    const refusal = isRefused ? { type: 'refused', cause: 'draining' } : this.#refusalOf(request);
    const known = this.processes.get(owner.sessionId, id);
    if (known && !input) known.stop('aborted');
    if (known) return this.#attach(known, channel, from);
    if (refusal) return channel.send(refusal);
    if (!input)
      return channel.send({ type: 'ended', outcome: { kind: 'not_started', cause: 'aborted' }, hasOutputs: false });
    const process = this.processes.start({ id, owner, lease, program }, input);
    return this.#attach(process, channel, from, input instanceof PassThrough ? input : undefined);
  }

  /** A process is kept until its result is recorded, and the new lease keeps a start that is still on its way from running. */
  #resume(request: RequestOf<'attach'>, channel: Channel): Promise<void> {
    const { id, sessionId, lease, boot } = request;
    const isFenced = this.processes.admits(sessionId, lease) && lease !== undefined;
    const process = this.processes.get(sessionId, id);
    if (process || !isFenced || boot !== this.boot || this.isLogRestored)
      return this.#attach(process, channel, request);
    return channel.send({ type: 'ended', outcome: { kind: 'not_started', cause: 'lost' }, hasOutputs: false });
  }

  async #attach(
    process: Process | undefined,
    channel: Channel,
    { stdout, stderr }: { stdout: number; stderr: number },
    input?: PassThrough,
  ): Promise<void> {
    if (!process) return channel.send({ type: 'unknown' });
    void channel.send({ type: 'attached' });
    this.processes.addReader(process, channel);
    const feed = input && feederOf(input, Promise.race([process.ended, channel.closed]));
    const obey = async (): Promise<never> => {
      for (;;) {
        const message = await channel.receive(ToProcess);
        if (message.type === 'bytes') await feed?.(message.bytes);
        else if (message.type === 'end') input?.end();
        else if (message.type === 'kill') process.stop('aborted');
        else this.processes.forget(process.start.id);
      }
    };
    await Promise.all([process.sendTo(channel, { stdout, stderr }), obey()]);
  }

  async #useFiles(request: RequestOf<'inspect' | 'capture' | 'place' | 'image'>, channel: Channel) {
    const sandbox = this.sandboxes.get(request.owner);
    switch (request.type) {
      case 'inspect': {
        const isBusy = this.processes.isBusy(request.owner.sessionId);
        return {
          type: 'inspected',
          hasFiles: await sandbox.hasFiles(),
          hasOutputs: await sandbox.hasOutputs(),
          isBusy,
        };
      }
      case 'capture': {
        const content = await buffer(contentOn(channel));
        return { type: 'saved', captured: await sandbox.saveCapture(request.name, content, request.maxBytes) };
      }
      case 'image':
        return { type: 'held', ...(await this.sandboxes.holdImage(request.owner, request.digest, request.isPulled)) };
      case 'place':
        return { type: 'placed', unplaced: await sandbox.place(request.group, placementsOn(channel, request)) };
    }
  }

  async #list(channel: Channel): Promise<void> {
    const sessions: { tenantId: string; sessionId: string }[] = [];
    for await (const session of this.sandboxes.sessions()) {
      if (sessions.push(session) === MAX_LISTED)
        await channel.send({ type: 'sessions', sessions: sessions.splice(0), more: true });
    }
    await channel.send({ type: 'sessions', sessions, more: false });
  }

  async #purge({ owner, mountsOnly, belowVersion }: RequestOf<'purge'>, channel: Channel): Promise<void> {
    if (mountsOnly) for (const group of PLACED_GROUPS) await this.sandboxes.get(owner).place(group, []);
    else await this.sandboxes.purge(owner, belowVersion);
    await channel.send({ type: 'done' });
  }
}

/** Returns a function that writes to `input` no faster than it is read. Once `over` resolves, it drops what it is given. */
function feederOf(input: PassThrough, over: Promise<void>): (bytes: Buffer) => Promise<void> {
  const ended = new AbortController();
  const { signal } = ended;
  void over.then(() => ended.abort());
  return async (bytes) => {
    if (!signal.aborted && !input.write(bytes)) await once(input, 'drain', { signal }).catch(() => undefined);
  };
}

/** Resolves to null if the command is killed before its input has ended. */
async function wholeInput(channel: Channel): Promise<Buffer | null> {
  const pieces: Buffer[] = [];
  for (;;) {
    const message = await channel.receive(ToProcess);
    if (message.type !== 'bytes') return message.type === 'end' ? Buffer.concat(pieces) : null;
    pieces.push(message.bytes);
  }
}

async function* contentOn(channel: Channel): AsyncGenerator<Buffer> {
  for (let message; (message = await channel.receive(Bytes)).type === 'bytes';) yield message.bytes;
}

async function* filesOn(channel: Channel): AsyncGenerator<PlacedFile> {
  for (let message; (message = await channel.receive(ToPlacing)).type === 'file';) {
    const content = contentOn(channel);
    yield { path: message.path, executable: message.executable, content };
    // The runner may have had this file already, and so not have read it.
    while (!(await content.next()).done);
  }
}

/** Each placement asks for its content only when that is read. */
function placementsOn(channel: Channel, { placements }: RequestOf<'place'>): Placement[] {
  return placements.map(({ key, path, isFolder }, index) => {
    async function* fetch<Piece>(read: (from: Channel) => AsyncGenerator<Piece>): AsyncGenerator<Piece> {
      await channel.send({ type: 'fetch', index });
      yield* read(channel);
    }
    return isFolder ? { key, path, files: () => fetch(filesOn) } : { key, path, content: () => fetch(contentOn) };
  });
}
