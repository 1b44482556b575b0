import { isIPv6 } from 'node:net';
import { Inject, Injectable } from '@nestjs/common';
import { SETTINGS, type Settings } from '#settings';

/** The address in links. It never comes from a request, whose Host header anyone can choose. */
@Injectable()
export class PublicUrl {
  /** Without a trailing slash. */
  value = '';

  constructor(@Inject(SETTINGS) private readonly settings: Settings) {}

  listeningOn(port: number): void {
    const { PADDOCK_PUBLIC_URL: given, PADDOCK_HOST: listening } = this.settings;
    const host = listening === '0.0.0.0' || listening === '::' ? '127.0.0.1' : listening;
    this.value = given?.replace(/\/+$/, '') ?? `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  }
}
