import { Inject, Injectable } from '@nestjs/common';
import { publicUrl, SETTINGS, type Settings } from '#settings';

/** The address in links, which with PORT=0 is known only once the gateway listens. */
@Injectable()
export class PublicUrl {
  /** Without a trailing slash. */
  value = '';

  constructor(@Inject(SETTINGS) private readonly settings: Settings) {}

  listeningOn(port: number): void {
    this.value = publicUrl({ ...this.settings, PORT: port });
  }
}
