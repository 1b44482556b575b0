import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { probePort } from '#cluster';
import { claimCgroups } from '#sandbox';
import { readSettings, storageUrl, SetupError, type Settings } from '#settings';
import { paddockCommand } from '../common/local-server.ts';
import { finishStart } from './banner.ts';
import { claimDataDirectory, hasDatabase } from './data/directory.ts';
import { privatePostgres } from './data/private-postgres.ts';
import { ServerLog } from './processes/server-log.ts';
import { newKey, provideKeys } from './data/keys.ts';
import { mainOf, type ServerName } from '../common/manifest.ts';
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
  const isNew = !hasDatabase(settings);
  const database = provideDatabase(settings, supervisor, log).then(async (DATABASE_URL) => {
    if (!isNew) await reviewRestore();
    return { DATABASE_URL };
  });
  const server = (name: ServerName) => new ServerProcess(name, provided, log, settings.PADDOCK_DRAIN_SECONDS, database);
  const [gateway, worker] = [server('gateway'), server('worker')];
  // Everything waits for a new cluster, so only one server competes with it. The other loads during the migrations.
  const lateWorker = { start: () => database.then(() => worker.start()), stop: () => worker.stop() };
  await Promise.all([database, supervisor.start({ gateway, worker: isNew ? lateWorker : worker })]);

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

/** The review needs the store's code. In a thread, that code does not stay in memory for as long as Paddock runs. */
async function reviewRestore(): Promise<void> {
  const [exitCode] = await once(new Worker(mainOf('cli'), { argv: ['restore', 'review'] }), 'exit');
  if (exitCode !== 0) throw new SetupError('Paddock did not start.');
}

/** Returns DATABASE_URL, or else starts the private Postgres. */
async function provideDatabase(settings: Settings, supervisor: Supervisor, log: ServerLog): Promise<string> {
  if (settings.DATABASE_URL) return settings.DATABASE_URL;
  const postgres = privatePostgres(settings.PADDOCK_DATA_DIR, (line) => log.record('postgres', line));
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
