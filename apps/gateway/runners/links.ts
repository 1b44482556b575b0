import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { RunnerLinks } from '#sandbox';
import { LOGGER, type Logger } from '#settings';
import { Store } from '#store';

/** This gateway's way to the sandboxes, whichever gateway their runners are connected to. */
@Injectable()
export class GatewayLinks extends RunnerLinks implements OnApplicationShutdown {
  constructor(store: Store, @Inject(LOGGER) logger: Logger) {
    super((runnerId) => store.runners.locate(runnerId), logger);
  }

  onApplicationShutdown(): void {
    this.close();
  }
}
