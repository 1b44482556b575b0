import type { IncomingMessage } from 'node:http';
import { ApiError } from '#protocol';
import type { KnownDevice, Store } from '#store';
import { bearerOf } from '../auth/authenticator.ts';

export function refuseSuspended({ suspended }: KnownDevice): void {
  if (suspended)
    throw new ApiError('tenant_suspended', "The device's tenant is suspended. The operator can lift that.");
}

/** Accepts only a device's own credential, and no API key, cookie or ticket. */
export async function authenticateDevice(store: Store, request: IncomingMessage): Promise<KnownDevice> {
  const credential = bearerOf(request);
  const device = credential && (await store.devices.bySecret('credential', credential));
  if (!device) throw new ApiError('unauthenticated', "The device's credential is unknown here. Enrol it again.");
  if (device.revoked) throw new ApiError('unauthenticated', 'The device has been revoked.');
  refuseSuspended(device);
  return device;
}
