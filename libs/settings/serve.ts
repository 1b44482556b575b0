import { createLogger, type Logger } from './logger.ts';
import { readSettings, SetupError, type Settings } from './settings.ts';

/** EX_CONFIG of sysexits.h: starting again will not help. */
const EXIT_MISCONFIGURED = 78;

/** With this variable, a server takes more of its settings from its supervisor's first message. */
export const AWAIT_SETTINGS = 'PADDOCK_AWAIT_SETTINGS';

interface RunningServer {
  port: number | undefined;
  /** How long `stop` may take, if not PADDOCK_DRAIN_SECONDS. */
  drainSeconds?: number;
  stop(): Promise<void>;
}

const firstMessage = () => new Promise<Record<string, string>>((resolve) => process.once('message', resolve));

/**
 * Runs a server process: starts it, tells its supervisor that it is ready, and stops it on a signal or when the
 * supervisor exits.
 */
export async function serve(
  name: string,
  start: (settings: Settings, logger: Logger) => Promise<RunningServer>,
): Promise<never> {
  const stopping = new Promise((resolve) =>
    process.on('SIGTERM', resolve).on('SIGINT', resolve).on('disconnect', resolve),
  );
  try {
    const more = process.env[AWAIT_SETTINGS] ? await Promise.race([firstMessage(), stopping.then(() => null)]) : {};
    if (!more) process.exit(0);
    const settings = readSettings({ ...process.env, ...more });
    const logger = createLogger(name, settings);
    // After a restore a server waits for its operator before it is ready. Until then it has nothing to drain.
    const server = await Promise.race([start(settings, logger), stopping.then(() => null)]);
    if (!server) process.exit(0);
    logger.info({ port: server.port }, `The ${name} is ready`);
    if (process.connected) process.send?.({ ready: true, port: server.port });
    await stopping;
    logger.info(`The ${name} is stopping`);
    // If Postgres or Redis is unreachable, a clean stop may never finish. Exiting without one is safe.
    setTimeout(() => process.exit(1), ((server.drainSeconds ?? settings.PADDOCK_DRAIN_SECONDS) + 5) * 1000).unref();
    await server.stop();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    process.stderr.write(`${error.message}\n`);
    process.exit(EXIT_MISCONFIGURED);
  }
  process.exit(0);
}
