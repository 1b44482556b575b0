import { Module, type DynamicModule } from '@nestjs/common';
import { Egress } from '#egress';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store } from '#store';
import { Calls } from './session/calls.ts';
import { Desks } from './session/step-context.ts';
import { SessionConsumer } from './session/consumer.ts';
import { Effects } from './session/effects.ts';
import { WorkspaceReads } from './workspaces/reads.ts';
import { Mounts } from './files/mounts.ts';
import { Outputs } from './files/outputs.ts';
import { HarnessCatalog } from './harnesses/catalog.ts';
import { HarnessEffects } from './harnesses/effects.ts';
import { HarnessHost } from './harnesses/host.ts';
import { HarnessSweeper } from './harnesses/sweeper.ts';
import { Health } from './maintenance/health.ts';
import { JobHost } from './jobs/host.ts';
import { JobSweeper } from './jobs/sweeper.ts';
import { Leases } from './session/leases.ts';
import { CredentialBriefing } from './network/credentials.ts';
import { Network } from './network/network.ts';
import { McpCalls } from './mcp/calls.ts';
import { McpCatalogues } from './mcp/catalogues.ts';
import { McpConnections } from './mcp/connections.ts';
import { McpRefreshes } from './mcp/refreshes.ts';
import { Preparation } from './session/preparation.ts';
import { Pushes } from './repositories/pushes.ts';
import { Repositories } from './repositories/repositories.ts';
import { Sweeper } from './maintenance/sweeper.ts';
import { Toolchain } from './session/toolchain.ts';
import { WebhookSender } from './webhooks/sender.ts';

@Module({
  providers: [
    Leases,
    Desks,
    Network,
    CredentialBriefing,
    Repositories,
    Pushes,
    JobHost,
    JobSweeper,
    HarnessHost,
    HarnessEffects,
    HarnessSweeper,
    McpCalls,
    McpCatalogues,
    McpConnections,
    McpRefreshes,
    Calls,
    Preparation,
    Effects,
    Mounts,
    Outputs,
    SessionConsumer,
    WorkspaceReads,
    Sweeper,
    WebhookSender,
    Health,
  ],
})
export class WorkerModule {
  static with(parts: {
    settings: Settings;
    logger: Logger;
    store: Store;
    sandboxes: Sandboxes;
    toolchain: Toolchain;
    harnesses: HarnessCatalog;
  }): DynamicModule {
    return {
      module: WorkerModule,
      providers: [
        { provide: SETTINGS, useValue: parts.settings },
        { provide: LOGGER, useValue: parts.logger },
        { provide: Store, useValue: parts.store },
        { provide: HarnessCatalog, useValue: parts.harnesses },
        { provide: Sandboxes, useValue: parts.sandboxes },
        { provide: Toolchain, useValue: parts.toolchain },
        { provide: Egress, useValue: Egress.from(parts.settings) },
      ],
    };
  }
}
