import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { deleted, Id, pageOf } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import {
  CreateOidcConnection,
  OidcAddresses,
  OidcChoice,
  OidcConnection,
  StartOidc,
  UpdateOidcConnection,
} from './oidc.ts';

const connections = collection('/v1/oidc_connections', OidcConnection, {
  read: 'admin_or_operator',
  write: 'admin_or_operator',
});

export const oidcRoutes = defineRoutes({
  createOidcConnection: connections.create(
    "Connect an OpenID Connect issuer to the tenant; with the operator's key, to the installation",
    CreateOidcConnection,
  ),
  listOidcConnections: {
    method: 'GET',
    path: '/v1/oidc_connections',
    access: 'admin_or_operator',
    summary: "The caller's own connection, if any, and the addresses that one needs",
    reply: pageOf(OidcConnection).extend(OidcAddresses.shape),
  },
  updateOidcConnection: connections.update(
    "Change a connection's name, client or who may join by it",
    UpdateOidcConnection,
  ),
  deleteOidcConnection: connections.delete(
    'Delete a connection, and sign out all who came by it',
    deleted('oidc_connection_deleted'),
  ),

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
    allowsUnknownQuery: true,
  },
});
