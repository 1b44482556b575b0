import type { Command } from 'commander';
import { addAcp } from './commands/acp.ts';
import { addApprovals } from './commands/approvals.ts';
import { addDevice } from './commands/device.ts';
import { addMember } from './commands/member.ts';
import { addPolicy } from './commands/policy.ts';
import { addProvider } from './commands/provider.ts';
import { addRun } from './commands/run.ts';
import { addSecretKey } from './commands/secret-key.ts';
import { addSessions } from './commands/sessions.ts';
import { addTenant } from './commands/tenant.ts';

/** `commands/` only declares. What a command does is loaded when it runs, so that the others start quickly. */
export function addClientCommands(program: Command): void {
  for (const add of [
    addRun,
    addAcp,
    addSessions,
    addApprovals,
    addProvider,
    addPolicy,
    addDevice,
    addMember,
    addTenant,
    addSecretKey,
  ])
    add(program);
}
