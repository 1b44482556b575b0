import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { preloadProviders } from '#models';
import { serve } from '#settings';
import { checkRedis, Store } from '#store';
import { Health } from './maintenance/health.ts';
import { WorkerModule } from './worker.module.ts';

await serve('worker', async (settings, logger) => {
  if (settings.REDIS_URL) await checkRedis(settings.REDIS_URL);
  const [store] = await Promise.all([Store.open(settings, logger, 'worker'), preloadProviders()]);
  const module = WorkerModule.with({ settings, logger, store });
  const app = await NestFactory.createApplicationContext(module, { logger: false, abortOnError: false });
  return {
    port: await app.get(Health).listen(),
    async stop() {
      await app.close();
      await store.close();
    },
  };
});
