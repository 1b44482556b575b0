import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { harnessMounts, probeHarnesses } from '#harnesses';
import { preloadProviders } from '#models';
import { Sandboxes, sandboxOptions } from '#sandbox';
import { serve } from '#settings';
import { checkRedis, Store } from '#store';
import { HarnessCatalog } from './harnesses/catalog.ts';
import { Health } from './maintenance/health.ts';
import { Toolchain } from './session/toolchain.ts';
import { WorkerModule } from './worker.module.ts';

await serve('worker', async (settings, logger) => {
  const options = sandboxOptions(settings);
  const sandboxes = await Sandboxes.open({
    ...options,
    mounts: [...options.mounts, ...harnessMounts(settings.PADDOCK_HARNESSES_DIR)],
    onError: (err) => logger.error({ err }, 'A sandbox failed'),
  });
  if (settings.REDIS_URL) await checkRedis(settings.REDIS_URL);
  const [store, installed, toolchain] = await Promise.all([
    Store.open(settings, logger, 'worker'),
    probeHarnesses(settings.PADDOCK_HARNESSES_DIR, sandboxes),
    Toolchain.probe(sandboxes),
    preloadProviders(),
  ]);
  const module = WorkerModule.with({
    settings,
    logger,
    store,
    sandboxes,
    toolchain,
    harnesses: new HarnessCatalog(installed),
  });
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
