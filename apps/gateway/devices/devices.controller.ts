import { Controller, Inject } from '@nestjs/common';
import { found, hasRole, isOwner, notFound, ApiError, type Device } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store, type Caller, type TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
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

/** Adding a device again replaces a token that was lost or has run out. */
const givesWay = (caller: Caller, device: Device): boolean =>
  device.status === 'pending' && (owns(caller, device) || Date.parse(device.token_expires_at ?? '') <= Date.now());

@Controller()
export class DevicesController {
  constructor(
    private readonly store: Store,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('createDevice')
  create(call: Call<'createDevice'>) {
    const { body, caller } = call;
    const { PADDOCK_MAX_DEVICES: limit, PADDOCK_DEVICE_TOKEN_SECONDS: seconds } = this.settings;
    return call.commit(async (tx) => {
      // A device is a way in, like a key. The lock also makes the count and the name's check hold.
      tx.members.lock();
      if (!hasRole((await tx.members.roleOf(caller.actor)) ?? 'viewer', 'developer'))
        throw new ApiError('forbidden', 'Your access as a developer has just ended.');
      const devices = await tx.devices.all();
      const namesake = devices.find(({ name }) => name === body.name);
      if (namesake && !givesWay(caller, namesake))
        throw new ApiError(
          'name_taken',
          `name: a device named "${body.name}" exists. Revoke it, or choose another name.`,
        );
      if (namesake) await tx.devices.revoke({ id: namesake.id }, caller.actor);
      else if (devices.length >= limit)
        throw new ApiError('limit_reached', `A tenant may have ${limit} devices (PADDOCK_MAX_DEVICES). Revoke one.`);
      const device = await tx.devices.create(body, caller.actor, seconds);
      call.audit(tx, 'device.created', device.id, body);
      return device;
    });
  }

  @Serves('enrolDevice')
  async enrol({ body: { token }, request }: Call<'enrolDevice'>) {
    const known = await this.store.devices.bySecret('token', token);
    if (known) refuseSuspended(known);
    const enrolled =
      known &&
      (await this.store.tenant(known.tenantId, async (tx) => {
        const device = await tx.devices.enrol(token);
        if (!device) return undefined;
        const details = { name: device.name, address: request.ip };
        tx.audit.record({ action: 'device.enrolled', actor: device.owner, targetId: device.id, details });
        return device;
      }));
    if (enrolled) return enrolled;
    throw new ApiError('unauthenticated', 'token: is unknown, used or expired. Get another with `paddock device add`.');
  }

  @Serves('listDevices')
  list(call: Call<'listDevices'>) {
    const { role, actor } = call.caller;
    return call.read((tx) => tx.devices.list(call.query, role === 'admin' ? undefined : actor));
  }

  @Serves('getDevice')
  get(call: Call<'getDevice'>) {
    return call.read((tx) => visibleDevice(tx, call.caller, call.params.id));
  }

  @Serves('updateDevice')
  update(call: Call<'updateDevice'>) {
    const { shared } = call.body;
    return call.commit(async (tx) => {
      tx.devices.lock(call.params.id);
      const device = await managedDevice(tx, call.caller, call.params.id);
      if (device.status === 'revoked')
        throw new ApiError('invalid_request', 'This device is revoked. Add the machine again to use it.');
      if (shared && !owns(call.caller, device))
        throw new ApiError('forbidden', `shared: only its owner, ${device.owner.name}, can share this device.`);
      checkExpected(call.body, device);
      const changed = await tx.devices.share(device.id, shared);
      if (changed) call.audit(tx, shared ? 'device.shared' : 'device.unshared', device.id, { name: device.name });
      return changed ?? device;
    });
  }

  @Serves('revokeDevice')
  revoke(call: Call<'revokeDevice'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      await managedDevice(tx, call.caller, id);
      await tx.devices.revoke({ id }, call.caller.actor);
      return found(await tx.devices.get(id), 'device', id);
    });
  }
}
