import 'reflect-metadata';
import { finishRefreshes } from '#mcp';
import { serve, serveProbes } from '#settings';
import { attachStorage, checkRedis, openStorage, Store } from '#store';
import { registerRunnerMetrics } from './runners/metrics.ts';
import { startServer } from './server.ts';
import { StorageUpkeep } from './storage/upkeep.ts';

await serve('gateway', async (settings, logger) => {
  if (settings.REDIS_URL) await checkRedis(settings.REDIS_URL);
  if (!settings.PADDOCK_OPERATOR_KEY)
    logger.warn('PADDOCK_OPERATOR_KEY is not set, so nobody can create tenants through this gateway');
  const store = await Store.open(settings, logger);
  const storage = await openStorage(settings);
  const usedBefore = await attachStorage(storage, store.storeIdentity, logger);
  const { port, close } = await startServer({ settings, logger, store }, storage);
  const upkeep = new StorageUpkeep(store, storage, logger);
  // The default folder may be in a container that forgets it, which shows only at the next start.
  upkeep.start(usedBefore || settings.PADDOCK_STORAGE_URL !== undefined);
  registerRunnerMetrics(store);
  const metrics = await serveProbes(settings, 'PADDOCK_METRICS_PORT');
  return {
    port,
    async stop() {
      upkeep.stop();
      await close();
      metrics?.close();
      await finishRefreshes();
      await store.close();
    },
  };
});
