import { collection } from '../common/collection.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateDevice, Device, DeviceQuery, EnrolDevice, EnrolledDevice, NewDevice, UpdateDevice } from './devices.ts';

const devices = collection('/v1/devices', Device, { read: 'viewer', write: 'developer' });

export const deviceRoutes = defineRoutes({
  createDevice: {
    ...devices.create('Add a device of your own, and get the token that enrols it', CreateDevice),
    reply: NewDevice,
  },
  enrolDevice: {
    method: 'POST',
    path: '/v1/devices/enrol',
    access: 'public',
    summary: "Exchange a token for the device's credential, as `paddock device connect` does",
    body: EnrolDevice,
    reply: EnrolledDevice,
  },
  listDevices: devices.list('List your own and the shared devices, or as an admin all, newest first', DeviceQuery),
  getDevice: devices.get('Get a device'),
  updateDevice: devices.update('Share a device, which only its owner can, or stop sharing it', UpdateDevice),
  revokeDevice: devices.delete('Revoke a device for good, as its owner or an admin', Device),
});
