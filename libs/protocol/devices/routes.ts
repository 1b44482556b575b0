import { pageOf } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { CreateDevice, Device, DeviceQuery, EnrolDevice, EnrolledDevice, NewDevice, UpdateDevice } from './devices.ts';

export const deviceRoutes = defineRoutes({
  createDevice: {
    method: 'POST',
    path: '/v1/devices',
    access: 'developer',
    summary: 'Add a device of your own, and get the token that enrols it',
    body: CreateDevice,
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
  listDevices: {
    method: 'GET',
    path: '/v1/devices',
    access: 'viewer',
    summary: 'List your own and the shared devices, or as an admin all, newest first',
    query: DeviceQuery,
    reply: pageOf(Device),
  },
  getDevice: {
    method: 'GET',
    path: '/v1/devices/:id',
    access: 'viewer',
    summary: 'Get a device',
    reply: Device,
  },
  updateDevice: {
    method: 'POST',
    path: '/v1/devices/:id',
    access: 'developer',
    summary: 'Share a device, which only its owner can, or stop sharing it',
    body: conditional(UpdateDevice),
    reply: Device,
  },
  revokeDevice: {
    method: 'DELETE',
    path: '/v1/devices/:id',
    access: 'developer',
    summary: 'Revoke a device for good, as its owner or an admin',
    reply: Device,
  },
});
