import { randomBytes } from 'node:crypto';
import pg from 'pg';
import type { ProviderType } from '#protocol';
import { ScriptedModel } from '../model/index.ts';
import {
  createDatabase,
  databaseAt,
  freePort,
  scratchDirectory,
  startRedis,
  type TestDatabase,
  type TestRedis,
} from '../services/index.ts';
import { Http } from './http.ts';
import { TestServer, type KeptServer } from './server.ts';
import { TestTenant } from './tenant.ts';

export * from './http.ts';
export * from './member.ts';
export * from './server.ts';
export * from './session.ts';
export * from './tenant.ts';

export interface StackOptions {
  queue?: 'postgres' | 'redis';
  owner?: 'plain' | 'superuser';
  /** Instead of a new one on the test run's shared Postgres. */
  database?: TestDatabase;
  settings?: Record<string, string>;
  /** For PADDOCK_PRIVATE_HOSTS, beside the scripted model. */
  privateHosts?: string[];
  /** Whether its servers will run for minutes. */
  lasting?: boolean;
}

interface Parts {
  model: ScriptedModel;
  database: TestDatabase;
  redis: TestRedis | undefined;
  environment: Record<string, string>;
}

/** A running stack on the Postgres queue, as one test file leaves it to the next. */
export interface KeptStack {
  environment: Record<string, string>;
  database: Pick<TestDatabase, 'url' | 'adminUrl'>;
  modelPort: number;
  gateway: KeptServer;
  worker: KeptServer;
}

/** What the operator can make, which would show in every later test. */
const OPERATORS_TABLES = ['providers', 'policy_versions', 'oidc_connections'];

/** A whole Paddock: real processes, Postgres, Redis and sandboxes. Only the model is scripted. */
export class Stack {
  readonly model: ScriptedModel;
  readonly database: TestDatabase;
  readonly redis: TestRedis | undefined;
  readonly environment: Record<string, string>;
  readonly gateway: TestServer;
  readonly worker: TestServer;
  readonly servers: TestServer[];
  private readonly admin: pg.Pool;

  private constructor({ model, database, redis, environment }: Parts, kept?: KeptStack) {
    this.model = model;
    this.database = database;
    this.redis = redis;
    this.environment = environment;
    this.gateway = new TestServer('gateway', environment, kept?.gateway);
    this.worker = new TestServer('worker', environment, kept?.worker);
    this.servers = [this.gateway, this.worker];
    this.admin = new pg.Pool({ connectionString: database.adminUrl, idleTimeoutMillis: 2000 });
    // Tests stop Postgres and end its connections.
    this.admin.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  }

  static async start({ queue = 'postgres', owner = 'plain', settings, ...given }: StackOptions = {}): Promise<Stack> {
    const [model, database, redis] = await Promise.all([
      freePort().then((port) => ScriptedModel.start({ port })),
      given.database ?? createDatabase({ owner }),
      queue === 'redis' ? startRedis() : undefined,
    ]);
    const environment = {
      DATABASE_URL: database.url,
      ...(redis && { REDIS_URL: redis.url }),
      PADDOCK_DATA_DIR: scratchDirectory(),
      PADDOCK_OPERATOR_KEY: randomBytes(24).toString('hex'),
      PADDOCK_SECRET_KEY: randomBytes(24).toString('hex'),
      PADDOCK_PRIVATE_HOSTS: [model.host, ...(given.privateHosts ?? [])].join(),
      ...settings,
    };
    const stack = new Stack({ model, database, redis, environment });
    await Promise.all(stack.servers.map((server) => server.start(given))).catch(async (error: unknown) => {
      await stack.close();
      throw error;
    });
    return stack;
  }

  static async resume(kept: KeptStack): Promise<Stack> {
    const model = await ScriptedModel.start({ port: kept.modelPort });
    const database = databaseAt(kept.database);
    return new Stack({ model, database, redis: undefined, environment: kept.environment }, kept);
  }

  /** Deletes all tenants and leaves the servers running, or closes the stack if it cannot be made as new. */
  async keep(): Promise<KeptStack | null> {
    await Promise.all(this.servers.slice(2).map((server) => server.stop()));
    const [gateway, worker] = [this.gateway.kept, this.worker.kept];
    const traces = OPERATORS_TABLES.map((table) => `SELECT FROM ${table} WHERE tenant_id = 'operator'`);
    if (!gateway || !worker || (await this.sql(traces.join(' UNION ALL '))).length > 0) {
      await this.close();
      return null;
    }
    const { data: tenants } = await this.operator.call('listTenants', { query: { limit: 1000 } });
    for (const { id } of tenants) await this.operator.call('deleteTenant', { params: { id } });
    await this.sql('DELETE FROM people; DELETE FROM throttles');
    const modelPort = Number(new URL(this.model.url).port);
    await Promise.all([this.model.close(), this.admin.end()]);
    return { environment: this.environment, database: this.database, modelPort, gateway, worker };
  }

  get operator(): Http {
    return new Http(this.gateway.url, this.environment.PADDOCK_OPERATOR_KEY ?? null);
  }

  add(name: 'gateway' | 'worker', settings?: Record<string, string>): Promise<TestServer> {
    const server = new TestServer(name, { ...this.environment, ...settings });
    this.servers.push(server);
    return server.start();
  }

  /** A new tenant whose one provider is the scripted model. Other fields go to POST /v1/tenants. */
  async tenant({
    provider = 'anthropic',
    ...fields
  }: { provider?: ProviderType | null } & Record<string, unknown> = {}): Promise<TestTenant> {
    const { id, admin_key } = await this.operator.call('createTenant', { body: { name: 'Test tenant', ...fields } });
    const http = new Http(this.gateway.url, admin_key);
    if (provider) await http.call('createProvider', { body: this.model.provider(provider) });
    return new TestTenant(id, http);
  }

  /** As a superuser, who sees every row. No setting or transaction outlives the call. */
  async sql<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]> {
    const client = await this.admin.connect();
    try {
      return (await client.query<Row>(text, values)).rows;
    } finally {
      await client.query('DISCARD ALL').then(
        () => client.release(),
        () => client.release(true),
      );
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.kill()));
    await Promise.all([this.model.close(), this.redis?.stop(), this.admin.end(), this.database.drop()]);
  }
}
