import type { OnModuleDestroy } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { DEVICE_SOCKET_PATH } from '#protocol';
import type { KnownDevice } from '#store';
import { Service } from '../http/service.ts';
import { DeviceRelay } from './relay.ts';

@WebSocketGateway({ path: DEVICE_SOCKET_PATH })
export class DeviceGateway extends Service implements OnGatewayConnection, OnModuleDestroy {
  private readonly relays = new Map<DeviceRelay, Promise<unknown>>();

  handleConnection(socket: WebSocket, { device }: { device?: KnownDevice }): void {
    if (!device) return socket.terminate();
    const relay = new DeviceRelay(socket, device, this);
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
