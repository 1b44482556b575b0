// A link is one WebSocket that carries many channels. Each frame is binary, and has these fields:
//
//   kind (1 byte) | channel (4) | length of the JSON (4) | JSON | bytes
//
// Only the service's side opens channels, so a runner can never ask for anything.
import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { isObject, nestsDeeperThan, parseJson, storableText, tryValidate } from '#protocol';
import { Channel, PIECE_BYTES, ProtocolError, WINDOW_BYTES, type Message, type Sent } from './channel.ts';

export const MAX_FRAME_BYTES = 4 * 1024 * 1024;
export const SOCKET_OPTIONS = { maxPayload: MAX_FRAME_BYTES, perMessageDeflate: false };

const HEADER_BYTES = 9;
const MAX_DEPTH = 8;
/** A sender may overshoot its window by one message, and by a few small ones that it does not wait for. */
const MAX_UNREAD_BYTES = 2 * WINDOW_BYTES + MAX_FRAME_BYTES;
/** The least that a message counts for, since even an empty one takes memory. */
const MIN_MESSAGE_BYTES = 256;
const PING_MS = 2500;
const MAX_MISSED_PINGS = 4;
const POLICY_VIOLATION = 1008;

const KIND = { open: 1, message: 2, grant: 3, close: 4 };
const Grant = z.strictObject({ count: z.int().min(1) });
const Close = z.strictObject({ problem: z.string().max(2000).transform(storableText).optional() });

export class Link {
  /** Resolves to why the link ended. */
  readonly closed: Promise<string>;
  readonly #channels = new Map<number, Channel>();
  #lastId = 0;
  #missedPings = 0;
  #reason: string | undefined;

  /** @param accept Takes the channels that the other side opens. Without it, the other side may open none. */
  constructor(
    private readonly socket: WebSocket,
    private readonly accept?: (channel: Channel) => void,
  ) {
    // Pings are counted, not timed, so a process that was frozen does not blame its peer.
    const pings = setInterval(() => this.#ping(), PING_MS).unref();
    socket.on('pong', () => (this.#missedPings = 0));
    socket.on('message', (frame: Buffer) => this.#receive(frame));
    socket.on('error', ({ message }) => this.#end(message));
    this.closed = new Promise((resolve) => {
      socket.once('close', (code, reason) => {
        clearInterval(pings);
        resolve(this.#end(reason.toString() || `The connection closed with the code ${code}.`));
      });
    });
  }

  get isOpen(): boolean {
    return this.#reason === undefined;
  }

  /** Why it has ended, if it has. */
  get reason(): string | undefined {
    return this.#reason;
  }

  /** Opens a channel, whose first message is `request`. Throws if that is too large for a frame. */
  open(request: Message): Channel {
    const id = ++this.#lastId;
    const { size } = this.#write(KIND.open, id, request);
    const channel = this.#add(id);
    channel.onGrant(-size);
    if (!this.isOpen) channel.onClose();
    return channel;
  }

  close(reason: string, code = 1001): void {
    this.#end(reason);
    // A close frame has room for 123 bytes.
    this.socket.close(code, reason.replaceAll(/[^ -~]/g, '?').slice(0, 123));
  }

  #add(id: number): Channel {
    const channel = new Channel({
      send: (message) => this.#write(KIND.message, id, message),
      grant: (count) => this.#write(KIND.grant, id, { count }),
      close: (problem) => {
        this.#channels.delete(id);
        this.#write(KIND.close, id, { problem });
      },
    });
    this.#channels.set(id, channel);
    return channel;
  }

  #write(kind: number, id: number, { bytes, ...fields }: Message): Sent {
    const json = JSON.stringify(fields);
    const jsonBytes = Buffer.byteLength(json);
    const size = HEADER_BYTES + jsonBytes + (bytes?.length ?? 0);
    if (size > MAX_FRAME_BYTES)
      throw new ProtocolError(`A frame may have ${MAX_FRAME_BYTES} bytes, and this one has ${size}.`);
    const frame = Buffer.allocUnsafe(size);
    frame.writeUInt8(kind, 0);
    frame.writeUInt32BE(id, 1);
    frame.writeUInt32BE(jsonBytes, 5);
    frame.write(json, HEADER_BYTES);
    bytes?.copy(frame, HEADER_BYTES + jsonBytes);
    this.#cork();
    const sent = new Promise<void>((resolve) => this.socket.send(frame, () => resolve()));
    const flushed = this.socket.bufferedAmount > PIECE_BYTES ? sent : undefined;
    return { size: Math.max(size, MIN_MESSAGE_BYTES), flushed };
  }

  /** Each write to a socket wakes the other side, so the frames of one tick leave together. ws has no public way to do that. */
  #cork(): void {
    const stream = Reflect.get(this.socket, '_socket') as Duplex | null;
    if (!stream || stream.writableCorked > 0) return;
    stream.cork();
    process.nextTick(() => stream.uncork());
  }

  #receive(frame: Buffer): void {
    this.#missedPings = 0;
    const problem = this.isOpen ? this.#dispatch(frame) : undefined;
    if (problem) this.close(`Malformed frame: ${problem}`, POLICY_VIOLATION);
  }

  /** Returns what is wrong with the frame, if anything. */
  #dispatch(frame: Buffer): string | undefined {
    if (frame.length < HEADER_BYTES) return `it is shorter than its header of ${HEADER_BYTES} bytes.`;
    const [kind, id, jsonEnd] = [frame.readUInt8(0), frame.readUInt32BE(1), HEADER_BYTES + frame.readUInt32BE(5)];
    if (jsonEnd > frame.length) return 'its JSON is longer than the frame.';
    const fields = parseJson(frame.toString('utf8', HEADER_BYTES, jsonEnd));
    if (!isObject(fields) || 'bytes' in fields || nestsDeeperThan(fields, MAX_DEPTH))
      return `it must hold a JSON object with at most ${MAX_DEPTH} levels, and no field named bytes.`;

    if (kind === KIND.open) {
      if (!this.accept) return 'this side may not open channels.';
      if (id <= this.#lastId) return "a new channel's number must be higher than the last.";
      this.accept(this.#add((this.#lastId = id)));
    }
    if (id > this.#lastId) return `the channel ${id} was never opened.`;
    // Frames may still be on their way when this side closes a channel.
    const channel = this.#channels.get(id);
    if (kind === KIND.open || kind === KIND.message) {
      const message = jsonEnd < frame.length ? { ...fields, bytes: frame.subarray(jsonEnd) } : fields;
      const unread = channel?.onMessage(message, Math.max(frame.length, MIN_MESSAGE_BYTES)) ?? 0;
      return unread > MAX_UNREAD_BYTES ? `the channel ${id} is far past its window.` : undefined;
    }
    if (kind === KIND.grant) {
      const grant = tryValidate(Grant, fields, 'grant');
      if (grant.ok) channel?.onGrant(grant.value.count);
      return grant.ok ? undefined : grant.message;
    }
    if (kind !== KIND.close) return `there is no kind ${kind}.`;
    const close = tryValidate(Close, fields, 'close');
    if (!close.ok) return close.message;
    this.#channels.delete(id);
    channel?.onClose(close.value.problem);
    return undefined;
  }

  #ping(): void {
    if (++this.#missedPings <= MAX_MISSED_PINGS) return this.socket.ping();
    this.#end('The other side fell silent.');
    this.socket.terminate();
  }

  #end(reason: string): string {
    this.#reason ??= reason;
    for (const channel of this.#channels.values()) channel.onClose();
    this.#channels.clear();
    return this.#reason;
  }
}
