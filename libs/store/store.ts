import { required, type Logger, type Settings } from '#settings';
import { Bus } from './bus/bus.ts';
import { PostgresTransport } from './bus/postgres.ts';
import { RedisTransport } from './bus/redis.ts';
import { Database } from './database.ts';
import { Callers } from './installation/callers.ts';
import { Connections } from './installation/connections.ts';
import { Deliveries } from './installation/deliveries.ts';
import { AllDevices } from './installation/devices.ts';
import { Identities } from './installation/identities.ts';
import { Installation } from './installation/index.ts';
import { People } from './installation/people.ts';
import { Restore, type Server } from './installation/restore.ts';
import { Seals } from './installation/seals.ts';
import { Throttles } from './installation/throttles.ts';
import { Workers } from './installation/workers.ts';
import { migrate } from './migrate.ts';
import { throughOutage, transactSurely } from './outages.ts';
import { Queues } from './queue.ts';
import { secretKeysOf } from './secret-keys.ts';
import { Sealer } from './secrets.ts';
import { tenantTx, type TenantTx } from './tenant/index.ts';

/** Postgres, the queue and the bus. No connection or raw client leaves it. */
export class Store {
  readonly callers: Callers;
  readonly connections: Connections;
  readonly deliveries: Deliveries;
  readonly devices: AllDevices;
  readonly identities: Identities;
  readonly installation: Installation;
  readonly people: People;
  readonly seals: Seals;
  readonly throttles: Throttles;
  readonly workers: Workers;

  private constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
    readonly bus: Bus,
    readonly queues: Queues,
  ) {
    this.callers = new Callers(database);
    this.connections = new Connections(database);
    this.devices = new AllDevices(database);
    this.people = new People(database, { bus, queues, sealer });
    this.identities = new Identities(database, { bus, queues, sealer });
    this.seals = new Seals(database, sealer);
    this.throttles = new Throttles(database);
    this.workers = new Workers(database);
    this.deliveries = new Deliveries(database, queues, sealer);
    this.installation = new Installation(database, { bus, queues });
  }

  /** Applies pending migrations first, refuses the wrong secret key, and after a restore waits for the operator. */
  static async open(settings: Settings, logger: Logger, server: Server = 'gateway'): Promise<Store> {
    const url = required(settings, 'DATABASE_URL');
    const sealer = new Sealer(secretKeysOf(settings));
    const { REDIS_URL: redis } = settings;
    for (const migration of await migrate(url)) logger.info({ migration }, 'Applied a migration');
    const database = await Database.open(url, settings.PADDOCK_LEASE_SECONDS * 1000, logger);
    try {
      await new Seals(database, sealer).register();
      await new Restore(database).waitUntilResumed(server, (text) => logger.warn(text));
    } catch (error) {
      await database.close();
      throw error;
    }
    const bus = new Bus(
      (receiver) => (redis ? new RedisTransport(redis, receiver) : new PostgresTransport(url, receiver)),
      logger,
    );
    return new Store(database, sealer, bus, new Queues({ database: url, redis }, logger));
  }

  /** One transaction that can see only this tenant's rows. Never wait in it for a model, a command or a client. */
  tenant<T>(tenantId: string, work: (tx: TenantTx) => Promise<T>): Promise<T> {
    const { bus, queues, sealer } = this;
    return this.database.transact({ tenantId }, (tx) => work(tenantTx({ tenantId, tx, bus, queues, sealer })));
  }

  /** Like `tenant`, but if the answer to the commit is lost, it finds out whether the commit happened. */
  surely<T>(tenantId: string, work: (tx: TenantTx) => Promise<T>): Promise<T> {
    const { bus, queues, sealer } = this;
    return transactSurely(this.database, tenantId, (tx) => work(tenantTx({ tenantId, tx, bus, queues, sealer })));
  }

  /** For the work of a turn: it waits out a short outage. `work` may run several times, and commits once. */
  patiently<T>(tenantId: string, work: (tx: TenantTx) => Promise<T>): Promise<T> {
    return throughOutage(() => this.surely(tenantId, work));
  }

  async close(): Promise<void> {
    await Promise.all([this.queues.close(), this.bus.close()]);
    await this.database.close();
  }
}
