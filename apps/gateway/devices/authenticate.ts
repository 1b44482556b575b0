import type { IncomingMessage } from 'node:http';
import { ApiError } from '#protocol';
import type { KnownDevice, Store } from '#store';

export function refuseSuspended({ suspended }: KnownDevice): void {
  if (suspended)
    throw new ApiError('tenant_suspended', "The device's tenant is suspended. The operator can lift that.");
}

/** Only a device's own credential will do: no key, cookie or ticket. */
export async function admitDevice(store: Store, { headers }: IncomingMessage): Promise<KnownDevice> {
  const credential = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
  const device = credential && (await store.devices.bySecret('credential', credential));
  if (!device) throw new ApiError('unauthenticated', "The device's credential is unknown here. Enrol it again.");
  if (device.revoked) throw new ApiError('unauthenticated', 'The device has been revoked.');
  refuseSuspended(device);
  return device;
}
