import { randomBytes } from 'node:crypto';
import pg from 'pg';
import type { ProviderType } from '#protocol';
import { ScriptedModel } from '../model/index.ts';
import {
  createDatabase,
  freePort,
  scratchDirectory,
  startRedis,
  type TestDatabase,
  type TestRedis,
} from '../services/index.ts';
import { Http } from './http.ts';
import { CHEAP_PASSWORDS, TestServer, type ServerName } from './server.ts';
import { TestTenant } from './tenant.ts';

export interface StackOptions {
  queue?: 'postgres' | 'redis';
  owner?: 'plain' | 'superuser';
  /** By default, the stack creates a database on the test run's shared Postgres. */
  database?: TestDatabase;
  settings?: Record<string, string>;
  /** Entries for PADDOCK_PRIVATE_HOSTS, which always lists the scripted model. */
  privateHosts?: string[];
  /** Whether the servers will run for minutes. */
  longLived?: boolean;
  /** Makes bundled servers hash passwords cheaply. No other server can check such a hash. */
  cheapPasswords?: boolean;
}

/** The operator's rows in these tables affect every tenant. */
const OPERATOR_TABLES = ['providers', 'policy_versions', 'oidc_connections', 'search_services', 'skills'];

const SERVICE_ONLY = [
  'DATABASE_URL',
  'REDIS_URL',
  'PADDOCK_OPERATOR_KEY',
  'PADDOCK_SECRET_KEY',
  'PADDOCK_SPARE_SECRET_KEY',
  'PADDOCK_KEYS_FILE',
  'PADDOCK_STORAGE_URL',
  'PADDOCK_S3_ACCESS_KEY_ID',
  'PADDOCK_S3_SECRET_ACCESS_KEY',
];

const runnerEnvironment = (environment: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(environment).filter(([name]) => !SERVICE_ONLY.includes(name)));

/** A whole Paddock: real processes, Postgres, Redis and sandboxes. Only the model is scripted. */
export class Stack {
  private static parked: Stack | undefined;
  readonly gateway: TestServer;
  readonly worker: TestServer;
  readonly runner: TestServer;
  /** The gateway, the worker, the runner, and then the servers that `add` has started. */
  readonly servers: TestServer[];
  private readonly admin: pg.Pool;

  private constructor(
    public model: ScriptedModel,
    readonly database: TestDatabase,
    readonly redis: TestRedis | undefined,
    readonly environment: Record<string, string>,
    longLived = false,
  ) {
    this.gateway = new TestServer('gateway', environment, longLived);
    this.worker = new TestServer('worker', environment, longLived);
    this.runner = new TestServer('runner', runnerEnvironment(environment), longLived);
    this.servers = [this.gateway, this.worker, this.runner];
    this.admin = new pg.Pool({ connectionString: database.adminUrl, idleTimeoutMillis: 2000, allowExitOnIdle: true });
    // Some tests stop Postgres or end its connections.
    this.admin.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  }

  static async start({ queue = 'postgres', owner = 'plain', settings, ...options }: StackOptions = {}): Promise<Stack> {
    const [model, database, redis] = await Promise.all([
      freePort().then((port) => ScriptedModel.start({ port })),
      options.database ?? createDatabase({ owner }),
      queue === 'redis' ? startRedis() : undefined,
    ]);
    const environment = {
      DATABASE_URL: database.url,
      ...(redis && { REDIS_URL: redis.url }),
      PADDOCK_DATA_DIR: scratchDirectory(),
      PADDOCK_OPERATOR_KEY: randomBytes(24).toString('hex'),
      PADDOCK_SECRET_KEY: randomBytes(24).toString('hex'),
      PADDOCK_RUNNER_TOKEN: randomBytes(24).toString('hex'),
      PADDOCK_PRIVATE_HOSTS: [model.host, ...(options.privateHosts ?? [])].join(),
      ...(options.cheapPasswords && CHEAP_PASSWORDS),
      ...settings,
    };
    const stack = new Stack(model, database, redis, environment, options.longLived);
    stack.runner.environment.PADDOCK_URL ??= `http://127.0.0.1:${await stack.gateway.reservePort()}`;
    await Promise.all(stack.servers.map((server) => server.start())).catch(async (error: unknown) => {
      await stack.close();
      throw error;
    });
    return stack;
  }

  /** Takes the stack that an earlier test file of this process has parked, or starts one if there is none. */
  static async reuse(): Promise<Stack> {
    const stack = Stack.parked;
    Stack.parked = undefined;
    if (!stack) return Stack.start({ longLived: true, cheapPasswords: true });
    stack.model = await ScriptedModel.start({ port: Number(new URL(stack.model.url).port) });
    for (const server of stack.servers) server.output = '';
    return stack;
  }

  /**
   * Keeps the stack for `reuse`: deletes all tenants and people, and stops all but the first three servers. A parked
   * stack does not keep this process alive. A stack that cannot be made as good as new is closed instead.
   */
  async park(): Promise<void> {
    const added = this.servers.splice(3);
    await Promise.all(added.map((server) => server.stop(server.name === 'runner' ? 'SIGKILL' : 'SIGTERM')));
    const operatorRows = OPERATOR_TABLES.map((table) => `SELECT FROM ${table} WHERE tenant_id = 'operator'`);
    if (
      !this.servers.every(({ running }) => running) ||
      (await this.sql(operatorRows.join(' UNION ALL '))).length > 0
    ) {
      return this.close();
    }
    const { data: tenants } = await this.operator.call('listTenants', { query: { limit: 1000 } });
    for (const { id } of tenants) await this.operator.call('deleteTenant', { params: { id } });
    await this.sql('DELETE FROM people; DELETE FROM throttles; DELETE FROM runner_tokens');
    const others =
      'WITH others AS (DELETE FROM runners WHERE id <> $1) DELETE FROM purges WHERE runner_id IS DISTINCT FROM $1';
    await this.sql(others, [this.runner.runnerId]);
    await this.model.close();
    Stack.parked = this;
  }

  get operator(): Http {
    return new Http(this.gateway.url, this.environment.PADDOCK_OPERATOR_KEY ?? null);
  }

  /** A runner gets a data directory of its own, and dials the stack's gateway, unless `settings` say otherwise. */
  add(name: ServerName, settings?: Record<string, string>): Promise<TestServer> {
    const own =
      name === 'runner' ? { ...this.runner.environment, PADDOCK_DATA_DIR: scratchDirectory() } : this.environment;
    const server = new TestServer(name, { ...own, ...settings });
    this.servers.push(server);
    return server.start();
  }

  /** Starts a worker and a runner for a pool, and resolves to both. The runner shares the first one's folders. */
  async addPool(pool: string, settings?: Record<string, string>): Promise<{ worker: TestServer; runner: TestServer }> {
    const forRunner = {
      ...this.runner.environment,
      ...runnerEnvironment(settings ?? {}),
      PADDOCK_RUNNER_TOKEN: await this.runnerToken(pool),
    };
    const [worker, runner] = await Promise.all([
      this.add('worker', { ...settings, PADDOCK_WORKER_POOL: pool }),
      this.add('runner', forRunner),
    ]);
    return { worker, runner };
  }

  async runnerToken(pool: string): Promise<string> {
    return (await this.operator.call('createRunnerToken', { body: { name: 'Test token', pool } })).token;
  }

  /** Moves the leases and the last heartbeat of a dead worker into the past, so that a test need not wait for them to expire. */
  async expireLeases({ workerId }: TestServer): Promise<void> {
    await this.sql(
      `WITH leases AS (UPDATE sessions SET lease_until = now() WHERE lease_owner = $1)
       UPDATE workers SET seen_at = now() - interval '1 hour' WHERE id = $1`,
      [workerId],
    );
  }

  /** Creates a tenant whose only provider is the scripted model. The other fields go to POST /v1/tenants. */
  async tenant({
    provider = 'anthropic',
    ...fields
  }: { provider?: ProviderType | null } & Record<string, unknown> = {}): Promise<TestTenant> {
    const { id, admin_key } = await this.operator.call('createTenant', { body: { name: 'Test tenant', ...fields } });
    const http = new Http(this.gateway.url, admin_key);
    if (provider) await http.call('createProvider', { body: this.model.provider(provider) });
    return new TestTenant(id, http);
  }

  /** Runs SQL as a superuser, who sees every row. No setting or transaction outlives the call. */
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
