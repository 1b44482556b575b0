import { createLogger, type Logger } from './logger.ts';
import { readSettings, SetupError, type Settings } from './settings.ts';

/** EX_CONFIG of sysexits.h: starting again will not help. */
const EXIT_MISCONFIGURED = 78;

interface RunningServer {
  port: number | undefined;
  stop(): Promise<void>;
}

/** The life of a server process: it starts, tells a supervisor that it is ready, and stops on a signal or when that is gone. */
export async function serve(
  name: string,
  start: (settings: Settings, logger: Logger) => Promise<RunningServer>,
): Promise<never> {
  const stopping = new Promise((resolve) =>
    process.on('SIGTERM', resolve).on('SIGINT', resolve).on('disconnect', resolve),
  );
  try {
    const settings = readSettings(process.env);
    const logger = createLogger(name, settings);
    // A server may wait for its operator before it is ready, and has nothing to drain until then.
    const server = await Promise.race([start(settings, logger), stopping.then(() => null)]);
    if (!server) process.exit(0);
    logger.info({ port: server.port }, `The ${name} is ready`);
    if (process.connected) process.send?.({ ready: true, port: server.port });
    await stopping;
    logger.info(`The ${name} is stopping`);
    // With Postgres or Redis away, a clean stop may never finish, and nothing depends on one.
    setTimeout(() => process.exit(1), (settings.PADDOCK_DRAIN_SECONDS + 5) * 1000).unref();
    await server.stop();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    process.stderr.write(`${error.message}\n`);
    process.exit(EXIT_MISCONFIGURED);
  }
  process.exit(0);
}
