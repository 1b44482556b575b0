import { z } from 'zod';
import { deleted, Id, pageOf } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import {
  CreateOidcConnection,
  OidcAddresses,
  OidcChoice,
  OidcConnection,
  StartOidc,
  UpdateOidcConnection,
} from './oidc.ts';

export const oidcRoutes = defineRoutes({
  createOidcConnection: {
    method: 'POST',
    path: '/v1/oidc_connections',
    access: 'admin_or_operator',
    summary: "Connect an OpenID Connect issuer to the tenant; with the operator's key, to the installation",
    body: CreateOidcConnection,
    reply: OidcConnection,
  },
  listOidcConnections: {
    method: 'GET',
    path: '/v1/oidc_connections',
    access: 'admin_or_operator',
    summary: "The caller's own connection, if any, and the addresses that one needs",
    reply: pageOf(OidcConnection).extend(OidcAddresses.shape),
  },
  updateOidcConnection: {
    method: 'POST',
    path: '/v1/oidc_connections/:id',
    access: 'admin_or_operator',
    summary: "Change a connection's name, client or who may join by it",
    body: conditional(UpdateOidcConnection),
    reply: OidcConnection,
  },
  deleteOidcConnection: {
    method: 'DELETE',
    path: '/v1/oidc_connections/:id',
    access: 'admin_or_operator',
    summary: 'Delete a connection, and sign out all who came by it',
    reply: deleted('oidc_connection_deleted'),
  },

  listOidcChoices: {
    method: 'GET',
    path: '/v1/auth/oidc',
    access: 'public',
    summary: "The connections for a sign-in page: the named tenant's, then the installation's",
    query: z.object({ tenant_id: Id.optional() }),
    reply: pageOf(OidcChoice),
  },
  startOidc: {
    method: 'POST',
    path: '/v1/auth/oidc/start',
    access: 'public',
    summary: "Begin a sign-in that only this browser can finish, and get the issuer's page to open",
    body: StartOidc,
    reply: z.object({ url: z.string() }),
  },
  finishOidc: {
    method: 'GET',
    path: '/v1/auth/oidc/:tenant/callback',
    access: 'public',
    summary: 'Where the issuer sends the browser back to',
    reply: z.void(),
    redirects: true,
    foreign: true,
  },
});
