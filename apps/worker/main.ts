import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { preloadProviders } from '#models';
import { Sandboxes, sandboxOptions } from '#sandbox';
import { serve } from '#settings';
import { checkRedis, Store } from '#store';
import { Health } from './health.ts';
import { WorkerModule } from './worker.module.ts';

await serve('worker', async (settings, logger) => {
  const sandboxes = await Sandboxes.open({
    ...sandboxOptions(settings),
    onError: (err) => logger.error({ err }, 'A sandbox failed'),
  });
  if (settings.REDIS_URL) await checkRedis(settings.REDIS_URL);
  const [store] = await Promise.all([Store.open(settings, logger), preloadProviders()]);
  const module = WorkerModule.with({ settings, logger, store, sandboxes });
  const app = await NestFactory.createApplicationContext(module, { logger: false, abortOnError: false });
  return {
    port: await app.get(Health).listen(),
    async stop() {
      await app.close();
      await sandboxes.close();
      await store.close();
    },
  };
});
