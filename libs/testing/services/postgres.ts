import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import pg from 'pg';
import { Cluster } from '#cluster';
import { scratchDirectory } from './scratch.ts';

export interface DatabaseOptions {
  /** A plain owner can create neither roles nor databases, and row-level security binds it. */
  owner: 'plain' | 'superuser';
}

export interface TestDatabase {
  /** Connects as the owner. */
  url: string;
  /** Connects to the same database as a superuser, who sees every row. */
  adminUrl: string;
  drop(): Promise<void>;
}

/** Starts a private Postgres, which the caller may stop and start again at the same address. */
export async function startPostgres({ fsync = true } = {}): Promise<Cluster> {
  const cluster = new Cluster(join(scratchDirectory(), 'postgres'), { maxConnections: 600, fsync });
  await cluster.start();
  return cluster;
}

/** Creates an empty database and a role that owns it. `serverUrl` must connect as a superuser. */
export async function createDatabaseOn(serverUrl: string, { owner }: DatabaseOptions): Promise<TestDatabase> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  const password = randomBytes(12).toString('hex');
  await execute(serverUrl, [
    `CREATE ROLE ${name} LOGIN PASSWORD '${password}' ${owner === 'superuser' ? 'SUPERUSER' : ''}`,
    `CREATE DATABASE ${name} OWNER ${name}`,
  ]);
  const adminUrl = new URL(`/${name}`, serverUrl).href;
  const drop = [`DROP DATABASE IF EXISTS ${name} WITH (FORCE)`, `DROP ROLE IF EXISTS ${name}`];
  return {
    url: Object.assign(new URL(adminUrl), { username: name, password }).href,
    adminUrl,
    drop: () => execute(serverUrl, drop),
  };
}

async function execute(url: string, statements: string[]): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    for (const statement of statements) await client.query(statement);
  } finally {
    await client.end();
  }
}
