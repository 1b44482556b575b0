import { Inject, type OnModuleDestroy } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { DEVICE_SOCKET_PATH } from '#protocol';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store } from '#store';
import type { Upgrade } from '../socket/socket.adapter.ts';
import { Relay } from './relay.ts';

@WebSocketGateway({ path: DEVICE_SOCKET_PATH })
export class DeviceGateway implements OnGatewayConnection, OnModuleDestroy {
  private readonly relays = new Map<Relay, Promise<unknown>>();

  constructor(
    readonly store: Store,
    @Inject(SETTINGS) readonly settings: Settings,
    @Inject(LOGGER) readonly logger: Logger,
  ) {}

  handleConnection(socket: WebSocket, { device }: Upgrade): void {
    if (!device) return socket.terminate();
    const relay = new Relay(socket, device, this);
    this.relays.set(
      relay,
      relay.run().finally(() => this.relays.delete(relay)),
    );
  }

  async onModuleDestroy(): Promise<void> {
    for (const relay of this.relays.keys()) relay.close(1012, 'The gateway is restarting.');
    await Promise.all(this.relays.values());
  }
}
