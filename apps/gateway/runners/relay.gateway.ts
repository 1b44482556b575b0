import type { IncomingMessage } from 'node:http';
import { Inject } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { ApiError } from '#protocol';
import { RELAY_PATH } from '#sandbox';
import { bearerOf } from '../auth/authenticator.ts';
import { Service } from '../http/service.ts';
import type { ConnectedRunner } from './connected-runner.ts';
import { RunnerGateway } from './runner.gateway.ts';

/** Takes the connections of workers and gateways that want to reach a runner which is connected here. */
@WebSocketGateway({ path: RELAY_PATH })
export class RelayGateway extends Service implements OnGatewayConnection {
  @Inject(RunnerGateway) private readonly runners!: RunnerGateway;

  authenticate(request: IncomingMessage): ConnectedRunner {
    const connectionId = this.store.runners.connectionOf(bearerOf(request) ?? '');
    if (connectionId === null) throw new ApiError('unauthenticated', "This is only for Paddock's own servers.");
    const runner = this.runners.byConnection(connectionId);
    if (!runner) throw new ApiError('not_found', 'The runner is not connected to this gateway.');
    return runner;
  }

  handleConnection(socket: WebSocket, { relayTo }: { relayTo?: ConnectedRunner }): void {
    if (relayTo) relayTo.relayFrom(socket);
    else socket.terminate();
  }
}
