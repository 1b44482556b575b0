import { pino, type Logger } from 'pino';
import type { Settings } from './settings.ts';

export type { Logger };

/**
 * Logs JSON lines to stdout. An error keeps only its message and stack: drivers attach queries and requests, which may
 * hold secrets.
 */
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
