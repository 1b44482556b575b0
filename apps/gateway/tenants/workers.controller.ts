import { Controller, Inject } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

@Controller()
export class WorkersController {
  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('listWorkers')
  list(call: Call<'listWorkers'>) {
    return this.store.workers.list(call.query, this.settings.PADDOCK_LEASE_SECONDS * 1000);
  }
}
