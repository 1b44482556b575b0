import { administrationRoutes } from './administration.ts';
import { agentRoutes } from './agents.ts';
import { approvalRoutes } from './approvals.ts';
import { deviceRoutes } from './devices.ts';
import { findingRoutes } from './findings.ts';
import { jobRoutes } from './jobs.ts';
import { memberRoutes } from './members.ts';
import { memoryRoutes } from './memory.ts';
import { oidcRoutes } from './oidc.ts';
import { vaultRoutes } from './vaults.ts';
import { webhookRoutes } from './webhooks.ts';
import { policyRoutes } from './policy.ts';
import { recordRoutes } from './records.ts';
import { fileRoutes } from './files.ts';
import { resourceRoutes } from './resources.ts';
import { skillRoutes } from './skills.ts';
import { sessionRoutes } from './sessions.ts';

export type * from './route.ts';
export type { EventQuery, SessionQuery } from './sessions.ts';

/** Every REST route, by its operation's name. */
export const api = {
  ...sessionRoutes,
  ...resourceRoutes,
  ...fileRoutes,
  ...skillRoutes,
  ...jobRoutes,
  ...approvalRoutes,
  ...deviceRoutes,
  ...agentRoutes,
  ...memberRoutes,
  ...oidcRoutes,
  ...webhookRoutes,
  ...vaultRoutes,
  ...policyRoutes,
  ...memoryRoutes,
  ...findingRoutes,
  ...recordRoutes,
  ...administrationRoutes,
};
export type Api = typeof api;
