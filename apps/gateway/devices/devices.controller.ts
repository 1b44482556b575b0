import { Controller } from '@nestjs/common';
import { ApiError, found, hasRole, invalidRequest, isOwner, notFound, type Device } from '#protocol';
import type { Caller, TenantTx } from '#store';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { refuseSuspended } from './authenticate.ts';

const owns = ({ actor }: Caller, { owner }: Device): boolean => isOwner(actor, owner);
const manages = (caller: Caller, device: Device): boolean => owns(caller, device) || caller.role === 'admin';

async function visibleDevice(tx: TenantTx, caller: Caller, id: string): Promise<Device> {
  const device = found(await tx.devices.get(id), 'device', id);
  if (!device.shared && !manages(caller, device)) throw notFound('device', id);
  return device;
}

async function managedDevice(tx: TenantTx, caller: Caller, id: string): Promise<Device> {
  const device = await visibleDevice(tx, caller, id);
  if (manages(caller, device)) return device;
  throw new ApiError('forbidden', `Only its owner, ${device.owner.name}, or an admin can change this device.`);
}

/** Adding a pending device again replaces its enrolment token, which may have been lost or have expired. */
const isReplaceable = (caller: Caller, device: Device): boolean =>
  device.status === 'pending' && (owns(caller, device) || Date.parse(device.token_expires_at ?? '') <= Date.now());

@Controller()
export class DevicesController extends Service {
  @Serves('createDevice')
  create(request: ApiRequest<'createDevice'>) {
    const { body, caller } = request;
    const { PADDOCK_MAX_DEVICES: limit, PADDOCK_DEVICE_TOKEN_SECONDS: seconds } = this.settings;
    return request.commit(async (tx) => {
      // A device gives access like a key, so this must not race with its owner's removal. The lock also protects the
      // count and the name check.
      tx.members.lock();
      if (!hasRole((await tx.members.roleOf(caller.actor)) ?? 'viewer', 'developer'))
        throw new ApiError('forbidden', 'Your access as a developer has just ended.');
      const devices = await tx.devices.all();
      const existing = devices.find(({ name }) => name === body.name);
      if (existing && !isReplaceable(caller, existing))
        throw new ApiError(
          'name_taken',
          `name: a device named "${body.name}" exists. Revoke it, or choose another name.`,
        );
      if (existing) await tx.devices.revoke({ id: existing.id }, caller.actor);
      else if (devices.length >= limit)
        throw new ApiError('limit_reached', `A tenant may have ${limit} devices (PADDOCK_MAX_DEVICES). Revoke one.`);
      const device = await tx.devices.create(body, caller.actor, seconds);
      request.audit(tx, 'device.created', device.id, body);
      return device;
    });
  }

  @Serves('enrolDevice')
  async enrol({ body: { token }, http }: ApiRequest<'enrolDevice'>) {
    const known = await this.store.devices.bySecret('token', token);
    if (known) refuseSuspended(known);
    const enrolled =
      known &&
      (await this.store.tenant(known.tenantId, async (tx) => {
        const device = await tx.devices.enrol(token);
        if (!device) return undefined;
        const details = { name: device.name, address: http.ip };
        tx.audit.record({ action: 'device.enrolled', actor: device.owner, targetId: device.id, details });
        return device;
      }));
    if (enrolled) return enrolled;
    throw new ApiError('unauthenticated', 'token: is unknown, used or expired. Get another with `paddock device add`.');
  }

  @Serves('listDevices')
  list(request: ApiRequest<'listDevices'>) {
    const { role, actor } = request.caller;
    return request.read((tx) => tx.devices.list(request.query, role === 'admin' ? undefined : actor));
  }

  @Serves('getDevice')
  get(request: ApiRequest<'getDevice'>) {
    return request.read((tx) => visibleDevice(tx, request.caller, request.params.id));
  }

  @Serves('updateDevice')
  update(request: ApiRequest<'updateDevice'>) {
    const { shared } = request.body;
    return request.commit(async (tx) => {
      tx.devices.lock(request.params.id);
      const device = await managedDevice(tx, request.caller, request.params.id);
      if (device.status === 'revoked') throw invalidRequest('This device is revoked. Add the machine again to use it.');
      if (shared && !owns(request.caller, device))
        throw new ApiError('forbidden', `shared: only its owner, ${device.owner.name}, can share this device.`);
      checkExpected(request.body, device);
      const changed = await tx.devices.share(device.id, shared);
      if (changed) request.audit(tx, shared ? 'device.shared' : 'device.unshared', device.id, { name: device.name });
      return changed ?? device;
    });
  }

  @Serves('revokeDevice')
  revoke(request: ApiRequest<'revokeDevice'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      await managedDevice(tx, request.caller, id);
      await tx.devices.revoke({ id }, request.actor);
      return found(await tx.devices.get(id), 'device', id);
    });
  }
}
