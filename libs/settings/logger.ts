import { pino, type Logger } from 'pino';
import type { Settings } from './settings.ts';

export type { Logger };

/** JSON lines on stdout. Errors keep only what cannot hold a secret: drivers attach queries and requests to theirs. */
export function createLogger(name: string, settings: Settings): Logger {
  return pino({
    name,
    level: settings.PADDOCK_LOG_LEVEL,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    serializers: {
      err: (error: unknown) =>
        error instanceof Error ? { message: error.message, stack: error.stack } : String(error),
    },
  });
}
