import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { probePort } from '#cluster';
import { claimCgroups } from '#sandbox';
import { readSettings, storageUrl, SetupError, type Settings } from '#settings';
import { paddockCommand } from '../common/local-server.ts';
import { finishStart } from './banner.ts';
import { claimDataDirectory } from './data/directory.ts';
import { privatePostgres } from './data/private-postgres.ts';
import { ServerLog } from './processes/server-log.ts';
import { newKey, provideKeys } from './data/keys.ts';
import type { ServerName } from '../common/manifest.ts';
import { ensurePrograms, programsFor } from './programs.ts';
import { ServerProcess } from './processes/server-process.ts';
import { Supervisor } from './processes/supervisor.ts';

/** Runs a whole installation until a signal asks it to stop. */
export async function start(): Promise<void> {
  const settings = readSettings(process.env);
  await ensurePrograms(programsFor(settings));
  await claimDataDirectory(settings.PADDOCK_DATA_DIR);
  await checkPort(settings);
  await claimCgroups();

  const log = new ServerLog(join(settings.PADDOCK_DATA_DIR, 'paddock.log'));
  const supervisor = new Supervisor((text) => log.warn(text));
  const stopAsked = stopSignal();
  try {
    const greeting = await Promise.race([bringUp(settings, supervisor, log), stopAsked]);
    if (greeting) console.log(greeting);
    await stopAsked;
    console.error('Stopping…');
  } finally {
    await supervisor.stop();
  }
  // Exit explicitly: an interrupted `bringUp` may still be about to begin its next step.
  process.exit(0);
}

async function bringUp(settings: Settings, supervisor: Supervisor, log: ServerLog): Promise<string> {
  const { PADDOCK_DATA_DIR } = settings;
  const keys = provideKeys(settings);
  const PADDOCK_RUNNER_TOKEN = settings.PADDOCK_RUNNER_TOKEN ?? newKey();
  const provided = { ...keys, PADDOCK_DATA_DIR, PADDOCK_RUNNER_TOKEN, PADDOCK_STORAGE_URL: storageUrl(settings) };
  const database = provideDatabase(settings, supervisor, log);
  const server = (name: ServerName) => new ServerProcess(name, provided, log, settings.PADDOCK_DRAIN_SECONDS, database);
  const gateway = server('gateway');
  await Promise.all([database, supervisor.start({ gateway, worker: server('worker') })]);

  // The runner stops first, so that the worker can record how its commands ended. Its usual half hour of draining is
  // too long for Ctrl-C.
  const url = `http://${reachableHost(settings.PADDOCK_HOST)}:${gateway.port}`;
  const drainSeconds = process.env.PADDOCK_RUNNER_DRAIN_SECONDS
    ? settings.PADDOCK_RUNNER_DRAIN_SECONDS
    : settings.PADDOCK_DRAIN_SECONDS;
  const forRunner = {
    PADDOCK_URL: url,
    PADDOCK_RUNNER_TOKEN,
    PADDOCK_DATA_DIR,
    PADDOCK_RUNNER_DRAIN_SECONDS: String(drainSeconds),
  };
  await supervisor.start({ runner: new ServerProcess('runner', forRunner, log, drainSeconds) });

  return finishStart(settings, url, keys.PADDOCK_OPERATOR_KEY, { log: log.path, command: paddockCommand() });
}

/** Resolves when servers may use the database. */
async function provideDatabase(settings: Settings, supervisor: Supervisor, log: ServerLog) {
  // The store's code loads while Postgres starts.
  const [DATABASE_URL, { reviewRestore }] = await Promise.all([
    settings.DATABASE_URL ?? startPrivatePostgres(settings.PADDOCK_DATA_DIR, supervisor, log),
    import('./restore.ts'),
  ]);
  await reviewRestore(settings, DATABASE_URL);
  return { DATABASE_URL };
}

async function startPrivatePostgres(dataDirectory: string, supervisor: Supervisor, log: ServerLog): Promise<string> {
  const postgres = privatePostgres(dataDirectory, (line) => log.record('postgres', line));
  await supervisor.start({ postgres });
  return postgres.url;
}

async function checkPort({ PORT, PADDOCK_HOST }: Settings): Promise<void> {
  await probePort(PORT, PADDOCK_HOST).catch((error: NodeJS.ErrnoException) => {
    const other = `Choose another, such as PORT=${PORT === 8081 ? 8082 : 8081}.`;
    if (error.code === 'EADDRINUSE') throw new SetupError(`Port ${PORT} is in use by another program. ${other}`);
    if (error.code === 'EACCES') throw new SetupError(`Only root may listen on port ${PORT}. ${other}`);
    throw new SetupError(
      `Cannot listen on ${PADDOCK_HOST} (${error.code}). Set PADDOCK_HOST to an address of this machine.`,
    );
  });
}

function reachableHost(host: string): string {
  if (host === '0.0.0.0' || host === '::') return '127.0.0.1';
  return isIPv6(host) ? `[${host}]` : host;
}

/**
 * Resolves at the first signal. A second Ctrl-C exits at once, unless it comes within a second: that is npm forwarding
 * the first.
 */
function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (signal === 'SIGINT' && performance.now() - firstAt > 1000) process.exit(130);
        resolve();
      });
    }
  });
}
