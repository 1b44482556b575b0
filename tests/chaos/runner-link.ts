import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export type Direction = 'to the runner' | 'from the runner';

/** The network between one runner and the balancer, as a TCP proxy that breaks on demand. */
export class RunnerLink {
  url = '';
  private isCut = false;
  private losing: readonly Direction[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (runner) => this.carry(runner));

  private constructor(private readonly port: number) {}

  static async to(url: string): Promise<RunnerLink> {
    const link = new RunnerLink(Number(new URL(url).port));
    await once(link.server.listen(0, '127.0.0.1'), 'listening');
    link.url = `http://127.0.0.1:${(link.server.address() as AddressInfo).port}`;
    return link;
  }

  /** Drops bytes without telling either side, until the link is cut. */
  lose(directions: readonly Direction[]): void {
    this.losing = directions;
  }

  /** Ends the connections, and refuses new ones until the link is restored. */
  cut(): void {
    [this.isCut, this.losing] = [true, []];
    for (const socket of this.sockets) socket.destroy();
  }

  restore(): void {
    this.isCut = false;
  }

  close(): void {
    this.server.close();
    this.cut();
  }

  private carry(runner: Socket): void {
    if (this.isCut) return void runner.destroy();
    const gateway = connect({ port: this.port, host: '127.0.0.1', noDelay: true });
    this.pass(runner, gateway, 'from the runner');
    this.pass(gateway, runner, 'to the runner');
  }

  private pass(from: Socket, to: Socket, direction: Direction): void {
    this.sockets.add(from);
    from.on('data', (bytes) => this.losing.includes(direction) || to.write(bytes));
    from.on('error', () => from.destroy());
    from.on('close', () => {
      this.sockets.delete(from);
      to.destroySoon();
    });
  }
}
