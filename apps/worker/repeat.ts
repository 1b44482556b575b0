import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '#settings';

/** Runs `task` now and after each pause, until `until`. A run of failures is logged once. */
export async function repeat(
  name: string,
  task: () => Promise<unknown>,
  options: { everyMs: number; until: AbortSignal; logger: Logger },
): Promise<void> {
  const { everyMs, until, logger } = options;
  let failing = false;
  while (!until.aborted) {
    try {
      await task();
      failing = false;
    } catch (err) {
      if (!failing) logger.warn({ err }, `${name} failed, and will be tried again`);
      failing = true;
    }
    await sleep(everyMs, undefined, { signal: until }).catch(() => undefined);
  }
}
