import 'reflect-metadata';
import { serve } from '#settings';
import { checkRedis, Store } from '#store';
import { startServer } from './http/server.ts';

await serve('gateway', async (settings, logger) => {
  if (settings.REDIS_URL) await checkRedis(settings.REDIS_URL);
  if (!settings.PADDOCK_OPERATOR_KEY)
    logger.warn('PADDOCK_OPERATOR_KEY is not set, so nobody can create tenants through this gateway');
  const store = await Store.open(settings, logger);
  const { app, port } = await startServer({ settings, logger, store });
  return {
    port,
    async stop() {
      await app.close();
      await store.close();
    },
  };
});
