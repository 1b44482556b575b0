import { Module, type DynamicModule } from '@nestjs/common';
import { APP_FILTER, APP_GUARD } from '@nestjs/core';
import { Egress } from '#egress';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store } from '#store';
import { Authenticator } from './auth/authenticator.ts';
import { Browsers } from './auth/cookies.ts';
import { ConnectionLimit } from './limits/connection-limit.ts';
import { RequestLimit } from './limits/request-limit.ts';
import { KeysController } from './members/keys.controller.ts';
import { AgentsController } from './agents/agents.controller.ts';
import { ApprovalsController } from './approvals/approvals.controller.ts';
import { Decisions } from './approvals/decide.ts';
import { DashboardController } from './dashboard/dashboard.controller.ts';
import { DeviceGateway } from './devices/device.gateway.ts';
import { DevicesController } from './devices/devices.controller.ts';
import { EnvironmentsController } from './environments/environments.controller.ts';
import { CallGuard } from './http/call.ts';
import { ErrorFilter } from './http/errors.ts';
import { PublicUrl } from './http/public-url.ts';
import { HarnessChoices } from './harnesses/available.ts';
import { HarnessesController } from './harnesses/harnesses.controller.ts';
import { JobsController } from './jobs/jobs.controller.ts';
import { Channels } from './socket/channels.ts';
import { SocketGateway } from './socket/socket.gateway.ts';
import { StreamController } from './streams/stream.controller.ts';
import { Watchers } from './streams/open-streams.ts';
import { AuthController } from './members/auth.controller.ts';
import { InviteLinks } from './members/invite-links.ts';
import { MembersController } from './members/members.controller.ts';
import { OidcConnectionsController } from './members/oidc/connections.controller.ts';
import { Issuers } from './members/oidc/issuers.ts';
import { OidcSignInController } from './members/oidc/sign-in.controller.ts';
import { SignIns } from './members/sign-ins.ts';
import { MemoriesController } from './memory/memories.controller.ts';
import { MemoryStoresController } from './memory/stores.controller.ts';
import { DocsController } from './openapi/docs.controller.ts';
import { HealthController } from './installation/installation.controller.ts';
import { PolicyController } from './policy/policy.controller.ts';
import { TenantPolicies } from './policy/documents.ts';
import { Listings } from './providers/listings.ts';
import { ModelsController } from './providers/models.controller.ts';
import { ProvidersController } from './providers/providers.controller.ts';
import { FindingsController } from './findings/findings.controller.ts';
import { RecordsController } from './audit/audit.controller.ts';
import { FilesController } from './files/files.controller.ts';
import { SkillsController } from './skills/skills.controller.ts';
import { ResourcesController } from './sessions/resources.controller.ts';
import { RunsController } from './sessions/runs.controller.ts';
import { Inputs } from './sessions/inputs.ts';
import { LinkedContent } from './sessions/linked-content.ts';
import { SessionsController } from './sessions/sessions.controller.ts';
import { WorkspaceController } from './sessions/workspace.controller.ts';
import { SecretKeyController } from './tenants/secret-key.controller.ts';
import { TenantsController } from './tenants/tenants.controller.ts';
import { WorkersController } from './tenants/workers.controller.ts';
import { CredentialsController } from './vaults/credentials.controller.ts';
import { VaultsController } from './vaults/vaults.controller.ts';
import { WebhooksController } from './webhooks/webhooks.controller.ts';

export interface Foundations {
  settings: Settings;
  logger: Logger;
  store: Store;
}

@Module({
  controllers: [
    AgentsController,
    HarnessesController,
    ApprovalsController,
    AuthController,
    CredentialsController,
    DashboardController,
    DevicesController,
    DocsController,
    EnvironmentsController,
    HealthController,
    JobsController,
    KeysController,
    MembersController,
    MemoriesController,
    MemoryStoresController,
    FindingsController,
    OidcConnectionsController,
    OidcSignInController,
    PolicyController,
    ProvidersController,
    ModelsController,
    RecordsController,
    FilesController,
    SkillsController,
    ResourcesController,
    RunsController,
    SecretKeyController,
    SessionsController,
    StreamController,
    TenantsController,
    VaultsController,
    WebhooksController,
    WorkersController,
    WorkspaceController,
  ],
  providers: [
    { provide: APP_FILTER, useClass: ErrorFilter },
    { provide: APP_GUARD, useClass: CallGuard },
    Authenticator,
    Browsers,
    ConnectionLimit,
    RequestLimit,
    Channels,
    Decisions,
    DeviceGateway,
    Inputs,
    InviteLinks,
    Issuers,
    LinkedContent,
    Listings,
    PublicUrl,
    SignIns,
    SocketGateway,
    TenantPolicies,
    HarnessChoices,
    Watchers,
  ],
})
export class GatewayModule {
  static with({ settings, logger, store }: Foundations): DynamicModule {
    return {
      module: GatewayModule,
      providers: [
        { provide: SETTINGS, useValue: settings },
        { provide: LOGGER, useValue: logger },
        { provide: Store, useValue: store },
        { provide: Egress, useValue: Egress.from(settings) },
      ],
    };
  }
}
