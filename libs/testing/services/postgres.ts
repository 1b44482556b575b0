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

/** A Postgres for one user alone, who may stop it and start it again at the same address. */
export async function startPostgres(): Promise<Cluster> {
  const cluster = new Cluster(join(scratchDirectory(), 'postgres'), { maxConnections: 600 });
  await cluster.start();
  return cluster;
}

/** An empty database, with an owner of its own, on the server that a superuser's URL names. */
export async function createDatabaseOn(serverUrl: string, { owner }: DatabaseOptions): Promise<TestDatabase> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  const password = randomBytes(12).toString('hex');
  await execute(serverUrl, [
    `CREATE ROLE ${name} LOGIN PASSWORD '${password}' ${owner === 'superuser' ? 'SUPERUSER' : ''}`,
    `CREATE DATABASE ${name} OWNER ${name}`,
  ]);
  const adminUrl = new URL(`/${name}`, serverUrl).href;
  return databaseAt({ url: Object.assign(new URL(adminUrl), { username: name, password }).href, adminUrl });
}

/** One that `createDatabaseOn` has made. */
export function databaseAt({ url, adminUrl }: Omit<TestDatabase, 'drop'>): TestDatabase {
  const { username: name } = new URL(url);
  const statements = [`DROP DATABASE IF EXISTS ${name} WITH (FORCE)`, `DROP ROLE IF EXISTS ${name}`];
  return { url, adminUrl, drop: () => execute(new URL('/postgres', adminUrl).href, statements) };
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
