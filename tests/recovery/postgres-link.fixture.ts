import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

interface Fault {
  /** The transaction that sends this text is the one to break. */
  text: string;
  /** `request` cuts before Postgres gets the text. `answer` lets the transaction commit, and cuts before that is told. */
  lose: 'request' | 'answer';
  struck(): void;
}

/** A way to a test's Postgres that breaks on demand. */
export class PostgresLink {
  url = '';
  private fault: Fault | undefined;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((client) => this.carry(client));

  private constructor(private readonly target: URL) {}

  static async to(databaseUrl: string): Promise<PostgresLink> {
    const link = new PostgresLink(new URL(databaseUrl));
    await once(link.server.listen(0, '127.0.0.1'), 'listening');
    link.url = Object.assign(new URL(databaseUrl), { port: (link.server.address() as AddressInfo).port }).href;
    return link;
  }

  /** Resolves once the fault has struck. */
  lose(lose: Fault['lose'], text: string): Promise<void> {
    return new Promise((struck) => (this.fault = { text, lose, struck }));
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private carry(client: Socket): void {
    const server = connect(Number(this.target.port), this.target.hostname);
    let caught: Fault | undefined;
    const cut = (): void => {
      for (const socket of [client, server]) this.sockets.delete(socket.destroy());
      caught?.struck();
    };
    for (const socket of [client, server]) this.sockets.add(socket.setNoDelay().on('error', cut).on('close', cut));
    client.on('data', (bytes) => {
      if (this.fault && bytes.includes(this.fault.text)) [caught, this.fault] = [this.fault, undefined];
      if (caught?.lose === 'request') cut();
      else server.write(bytes);
    });
    server.on('data', (bytes) => {
      if (caught && bytes.includes('COMMIT\0')) cut();
      else client.write(bytes);
    });
  }
}
