import { randomUUID } from 'node:crypto';
import type { WebSocket } from 'ws';
import { answered, type CallAnswer } from '#agent';
import {
  ApiError,
  DEVICE_REPLACED,
  DEVICE_REVOKED,
  elide,
  FromDevice,
  validate,
  type DeviceAnswer,
  type DeviceReport,
  type ToDevice,
} from '#protocol';
import type { Settings } from '#settings';
import { isOutage, unlessOutage, type DeviceConnection, type KnownDevice, type TenantTx } from '#store';
import { readFrame } from '../http/json.ts';
import type { GatewayDependencies } from '../http/service.ts';
import { Wakeup } from '../streams/wakeup.ts';

const POLICY_VIOLATION = 1008;
const TRY_AGAIN = 1013;

function answerOf({ outcome, is_error, text, image, file_seen }: DeviceAnswer, settings: Settings): CallAnswer {
  const parts: CallAnswer['parts'] = [
    { type: 'text', text: elide(text, settings.PADDOCK_MAX_RESULT_CHARS) || '(no output)' },
  ];
  if (image) {
    parts.push(
      Buffer.byteLength(image.data, 'base64') > settings.PADDOCK_MAX_IMAGE_BYTES
        ? { type: 'text', text: '[The image is left out: it is larger than PADDOCK_MAX_IMAGE_BYTES.]' }
        : { type: 'image', mediaType: image.media_type, data: image.data },
    );
  }
  return { outcome, parts, isError: is_error || outcome !== 'ran', fileSeen: file_seen };
}

/**
 * Sends a device's calls from the database to its WebSocket, and appends its answers to the sessions' logs. The relay
 * survives an outage of Postgres. After the socket has closed, a worker ends the remaining calls.
 */
export class DeviceRelay {
  private readonly connection: DeviceConnection;
  private readonly closed = new AbortController();
  private readonly wakeup = new Wakeup(this.closed.signal);
  /** The calls that the device has received. A call stays here until its row is deleted, so it is not sent twice. */
  private readonly sent = new Map<string, { sessionId: string; answer?: CallAnswer }>();
  private report: DeviceReport | undefined;
  private lastPongAt = performance.now();

  constructor(
    private readonly socket: WebSocket,
    private readonly device: KnownDevice,
    private readonly dependencies: GatewayDependencies,
  ) {
    this.connection = { deviceId: device.id, id: randomUUID() };
    socket.on('message', (bytes: Buffer) => this.receive(bytes));
    socket.on('pong', () => (this.lastPongAt = performance.now()));
    socket.once('close', () => this.closed.abort());
  }

  /** Never rejects. */
  async run(): Promise<void> {
    try {
      await this.handshake();
      while (!this.closed.signal.aborted) {
        await unlessOutage(this.record().then(() => this.dispatch()));
        if (await this.wakeup.waitOrPoll()) this.heartbeat();
      }
    } catch (error) {
      this.fail(error);
    }
    // A device answers its calls before it stops. Those answers tell the model more than "disconnected" would.
    await this.record()
      .then(() => this.transact((tx) => tx.devices.disconnect(this.connection)))
      .catch((error: unknown) => this.fail(error));
  }

  close(code: number, reason: string): void {
    this.closed.abort();
    this.socket.close(code, reason);
  }

  private get silenceSeconds(): number {
    return this.dependencies.settings.PADDOCK_DEVICE_SILENCE_SECONDS;
  }

  private async handshake(): Promise<void> {
    const { signal } = this.closed;
    await this.dependencies.store.bus.subscribe('device', this.device.id, () => this.wakeup.wake(), signal);
    // No pings are sent yet, so a device that never sends its hello hits the silence timeout.
    while (!this.report && !signal.aborted) if ((await this.wakeup.waitOrPoll()) && this.isSilent) this.terminate();
    const { report, silenceSeconds } = this;
    if (!report || signal.aborted) return;
    const device = await this.transact((tx) => tx.devices.connect(this.connection, report, silenceSeconds));
    if (device) this.send({ event: 'welcome', data: { shared: device.shared, silence_seconds: silenceSeconds } });
  }

  private get isSilent(): boolean {
    return performance.now() - this.lastPongAt > this.silenceSeconds * 1000;
  }

  private heartbeat(): void {
    if (this.isSilent) this.terminate();
    else this.socket.ping();
  }

  private terminate(): void {
    this.closed.abort();
    this.socket.terminate();
  }

  private async dispatch(): Promise<void> {
    if (this.closed.signal.aborted) return;
    const { connection } = this;
    const calls = await this.transact(async (tx) => {
      if (!(await tx.devices.keepOnline(connection, this.silenceSeconds)))
        return ((await tx.devices.get(this.device.id))?.status ?? 'revoked') === 'revoked' ? 'revoked' : 'replaced';
      if ((await tx.account.get()).suspendedAt) return 'suspended';
      return tx.deviceCalls.take(connection, [...this.sent.keys()]);
    });
    if (calls === 'revoked') return this.close(DEVICE_REVOKED, 'The device has been revoked.');
    if (calls === 'replaced') return this.close(DEVICE_REPLACED, 'Another process has connected as this device.');
    if (calls === 'suspended') return this.close(TRY_AGAIN, "The device's tenant is suspended.");

    for (const id of this.sent.keys()) {
      if (calls.some((call) => call.id === id)) continue;
      this.sent.delete(id);
      this.send({ event: 'cancel', data: { id } });
    }
    for (const { id, request } of calls) {
      if (!request) continue;
      this.sent.set(id, { sessionId: request.caller.session_id });
      this.send({ event: 'call', data: request });
    }
  }

  private receive(bytes: Buffer): void {
    const { settings } = this.dependencies;
    try {
      const frame = validate(FromDevice, readFrame(bytes, settings.PADDOCK_MAX_JSON_DEPTH), 'frame');
      if (frame.event === 'hello') {
        if (this.report) return;
        this.report = frame.data;
      } else {
        const call = this.sent.get(frame.data.id);
        if (!call || call.answer) return;
        call.answer = answerOf(frame.data, settings);
      }
      this.wakeup.wake();
    } catch (error) {
      if (!(error instanceof ApiError)) return this.fail(error);
      // A close frame has room for 123 bytes.
      this.close(POLICY_VIOLATION, error.message.replaceAll(/[^ -~]/g, '?').slice(0, 123));
    }
  }

  private async record(): Promise<void> {
    for (const [id, { sessionId, answer }] of this.sent) {
      if (!answer) continue;
      await this.transact(async (tx) => {
        const log = await tx.sessions.lock(sessionId);
        if (log && (await tx.deviceCalls.close(log, id))) log.append(answered(id, answer));
      });
      this.sent.delete(id);
    }
  }

  private transact<T>(work: (tx: TenantTx) => Promise<T>): Promise<T> {
    return this.dependencies.store.tenant(this.device.tenantId, work);
  }

  private send(frame: ToDevice): void {
    this.socket.send(JSON.stringify(frame));
  }

  private fail(err: unknown): void {
    const { tenantId, id: deviceId } = this.device;
    this.dependencies.logger[isOutage(err) ? 'warn' : 'error']({ err, tenantId, deviceId }, "A device's relay failed");
    this.close(TRY_AGAIN, 'The gateway has failed.');
  }
}
