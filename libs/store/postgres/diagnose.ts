import { Redis } from 'ioredis';
import pg from 'pg';
import { messageOf } from '#protocol';
import { SetupError } from '#settings';
import { codeOf } from './errors.ts';

const CONNECT_MS = 10_000;
const POOLER_ROUNDS = 5;
/** Node's codes for a certificate that no known authority has signed. */
const UNTRUSTED = /^(SELF_SIGNED_CERT_IN_CHAIN|DEPTH_ZERO_SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)_\w+)$/;

/** Connects to the database, or throws a SetupError that says why Paddock cannot use it. */
export async function connectToDatabase(databaseUrl: string): Promise<pg.Client> {
  const client = await connect(databaseUrl);
  try {
    await requireOwnSession(client, databaseUrl);
    const { rows } = await client.query<{ encoding: string; standby: boolean }>(
      "SELECT current_setting('server_encoding') AS encoding, pg_is_in_recovery() AS standby",
    );
    if (rows[0]?.standby) {
      throw new SetupError(
        `Postgres at ${addressOf(client)} is a read-only standby. Name the primary in DATABASE_URL.`,
      );
    }
    if (rows[0]?.encoding === 'UTF8') return client;
    throw new SetupError(
      `The database "${client.database}" is encoded as ${rows[0]?.encoding}, and Paddock needs UTF8. ` +
        "Make one with: CREATE DATABASE paddock ENCODING 'UTF8' LOCALE 'C.UTF-8' TEMPLATE template0",
    );
  } catch (error) {
    await client.end();
    throw error;
  }
}

const addressOf = ({ host, port }: pg.Client): string => `${host}:${port}`;

async function connect(databaseUrl: string): Promise<pg.Client> {
  let client: pg.Client;
  try {
    client = new pg.Client({ connectionString: databaseUrl, connectionTimeoutMillis: CONNECT_MS });
  } catch (error) {
    const remedy = /^E(NOENT|ACCES|ISDIR)$/.test(codeOf(error))
      ? 'Check its sslrootcert, sslcert and sslkey.'
      : 'Percent-encode any of / ? # @ in its password.';
    throw new SetupError(`DATABASE_URL cannot be used: ${messageOf(error)}. ${remedy}`);
  }
  // A lost connection also fails the query that is running, which is where it gets reported.
  client.on('error', () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    await client.end();
    throw new SetupError(
      `Cannot connect to Postgres at ${addressOf(client)}: ${messageOf(error)}. ${remedyFor(error)}`,
    );
  }
}

/**
 * Chooses the advice for a failed connection. Only here is an error's text read, since no code tells the two TLS
 * mismatches from other refusals. pg checks the certificate with sslmode=require, unlike libpq. Paddock keeps that check,
 * because the connection carries every tenant's data.
 */
function remedyFor(error: unknown): string {
  const [code, message] = [codeOf(error), messageOf(error)];
  if (UNTRUSTED.test(code)) {
    return (
      "Paddock checks the server's certificate even with sslmode=require, which psql does not. Save your provider's CA " +
      'bundle, and end DATABASE_URL with ?sslmode=verify-full&sslrootcert=FILE. To encrypt with no check, use sslmode=no-verify.'
    );
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'Use a host name from the certificate in DATABASE_URL.';
  if (/no encryption|SSL off|SSL required/.test(message)) {
    return 'If the server requires TLS, add sslmode=verify-full to DATABASE_URL: unlike psql, Paddock does not try it unasked.';
  }
  if (message.includes('does not support SSL'))
    return 'Turn TLS on in the server, or take sslmode out of DATABASE_URL.';
  return 'Check DATABASE_URL, and that the server is running.';
}

/**
 * Refuses a pooler that is not in session mode. A pooler gives its clients made-up process ids. In session mode, two
 * clients each keep one backend. In the other modes they share one, or move between several.
 */
async function requireOwnSession(client: pg.Client, databaseUrl: string): Promise<void> {
  const first = await backendOf(client);
  if ('processID' in client && client.processID === first) return;
  const other = await connect(databaseUrl);
  try {
    const second = await backendOf(other);
    let kept = first !== second;
    for (let round = 0; kept && round < POOLER_ROUNDS; round++) {
      kept = (await backendOf(client)) === first && (await backendOf(other)) === second;
    }
    if (kept) return;
    throw new SetupError(
      `The pooler at ${addressOf(client)} is in transaction or statement mode, which breaks LISTEN, locks and prepared ` +
        'statements. Set its pool_mode to session, or name Postgres itself in DATABASE_URL.',
    );
  } finally {
    await other.end();
  }
}

async function backendOf(client: pg.Client): Promise<number | undefined> {
  const query = { text: 'SELECT pg_backend_pid() AS pid', query_timeout: CONNECT_MS };
  const { rows } = await client.query<{ pid: number }>(query).catch((error: unknown) => {
    throw new SetupError(
      `Postgres at ${addressOf(client)} took the connection, but answered no query: ${messageOf(error)}. ` +
        'If that is a pooler, check that it reaches Postgres, and that its pool has 30 connections for each Paddock server.',
    );
  });
  return rows[0]?.pid;
}

/** Describes the database, or throws a SetupError with the remedy. Changes nothing. */
export async function checkDatabase(databaseUrl: string): Promise<string> {
  const client = await connectToDatabase(databaseUrl);
  try {
    const { rows } = await client.query<{ version: string; creates: boolean | null }>(
      `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
              has_schema_privilege(current_schema(), 'CREATE') AS creates`,
    );
    if (!rows[0]?.creates) {
      throw new SetupError(
        `The user "${client.user}" may not create tables in "${client.database}". Make it the database's owner.`,
      );
    }
    return `Postgres ${rows[0].version} at ${addressOf(client)}`;
  } finally {
    await client.end();
  }
}

/** Describes the Redis server, or throws a SetupError with the remedy. */
export async function checkRedis(redisUrl: string): Promise<string> {
  if (!URL.canParse(redisUrl)) {
    throw new SetupError('REDIS_URL is not a valid URL. Percent-encode any of / ? # @ in its password.');
  }
  const { host } = new URL(redisUrl);
  const redis = new Redis(redisUrl, {
    lazyConnect: true,
    connectTimeout: CONNECT_MS,
    commandTimeout: CONNECT_MS,
    retryStrategy: () => null,
  });
  // The `error` event has the cause. The command's own error says only that the connection closed.
  let cause: unknown;
  redis.on('error', (error) => (cause ??= error));
  const info = await redis.info().catch((error: unknown) => {
    cause ??= error;
  });
  redis.disconnect();
  if (info === undefined) {
    const remedy = UNTRUSTED.test(codeOf(cause))
      ? "Save your provider's CA bundle, and name the file in NODE_EXTRA_CA_CERTS."
      : 'Check REDIS_URL, and that the server is running.';
    throw new SetupError(`Cannot use Redis at ${host}: ${messageOf(cause)}. ${remedy}`);
  }
  const field = (name: string) => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
  const unfit = [
    field('cluster_enabled') === '1' && 'a node of a Redis Cluster, which Paddock does not support',
    field('redis_mode') === 'sentinel' && 'a Sentinel, which holds no data',
    field('role') === 'slave' && 'a read-only replica',
  ].find(Boolean);
  if (unfit) {
    throw new SetupError(
      `Redis at ${host} is ${unfit}. Name a primary with cluster mode off in REDIS_URL, or unset it to keep the queue in Postgres.`,
    );
  }
  const policy = field('maxmemory_policy');
  if (policy && policy !== 'noeviction') {
    throw new SetupError(
      `Redis at ${host} evicts keys (${policy}), which breaks the queue. Set its maxmemory-policy to noeviction.`,
    );
  }
  return `Redis ${field('redis_version')} at ${host}`;
}
