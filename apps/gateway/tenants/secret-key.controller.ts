import { Controller, Inject } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';

const RESEAL_MS = 10_000;

@Controller()
export class SecretKeyController {
  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('getSecretKey')
  async status() {
    return { ...(await this.store.sealedSecrets.status()), keys_file: !this.settings.PADDOCK_SECRET_KEY };
  }

  @Serves('resealSecrets')
  async reseal(call: Call<'resealSecrets'>) {
    const resealed = await this.store.sealedSecrets.reseal(AbortSignal.timeout(RESEAL_MS));
    const status = await this.status();
    return call.commit((tx) => {
      if (resealed > 0) call.audit(tx, 'secret_key.resealed', status.key_id, { resealed, ...status.secrets });
      return Promise.resolve({ ...status, resealed });
    });
  }
}
