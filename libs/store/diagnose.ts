import { Redis } from 'ioredis';
import pg from 'pg';
import { messageOf } from '#protocol';
import { SetupError } from '#settings';

const CONNECT_MS = 10_000;

/** One connection to a database that Paddock can use, or a SetupError that says why there is none. */
export async function connectToDatabase(databaseUrl: string): Promise<pg.Client> {
  let client: pg.Client;
  try {
    client = new pg.Client({ connectionString: databaseUrl, connectionTimeoutMillis: CONNECT_MS });
  } catch (error) {
    throw new SetupError(
      `DATABASE_URL cannot be used: ${messageOf(error)}. Percent-encode any of / ? # @ in its password.`,
    );
  }
  // A lost connection also fails the query that is running, which is where it gets reported.
  client.on('error', () => {});
  try {
    await client.connect();
  } catch (error) {
    await client.end();
    throw new SetupError(
      `Cannot connect to Postgres at ${client.host}:${client.port}: ${messageOf(error)}. ` +
        'Check DATABASE_URL, and that the server is running.',
    );
  }
  const { rows } = await client.query<{ server_encoding: string }>('SHOW server_encoding');
  const encoding = rows[0]?.server_encoding;
  if (encoding === 'UTF8') return client;
  await client.end();
  throw new SetupError(
    `The database "${client.database}" is encoded as ${encoding}, and Paddock needs UTF8. ` +
      "Make one with: CREATE DATABASE paddock ENCODING 'UTF8' LOCALE 'C.UTF-8' TEMPLATE template0",
  );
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
    return `Postgres ${rows[0].version} at ${client.host}:${client.port}`;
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
  // The event has the cause; the command is only told that the connection closed.
  let cause: unknown;
  redis.on('error', (error) => (cause ??= error));
  const info = await redis.info().catch((error: unknown) => {
    cause ??= error;
  });
  redis.disconnect();
  if (info === undefined) {
    throw new SetupError(
      `Cannot use Redis at ${host}: ${messageOf(cause)}. Check REDIS_URL, and that the server is running.`,
    );
  }
  const field = (name: string) => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
  const policy = field('maxmemory_policy');
  if (policy && policy !== 'noeviction') {
    throw new SetupError(
      `Redis at ${host} evicts keys (${policy}), which breaks the queue. Set its maxmemory-policy to noeviction.`,
    );
  }
  return `Redis ${field('redis_version')} at ${host}`;
}
