import { found, ApiError, SessionAgent, type Agent, type CreateSession } from '#protocol';
import type { SessionLog, TenantTx } from '#store';
import { refreshDefaultAgent, upToDate } from '../agents/default-agent.ts';
import { checkReferences, patchAgent, requireModel } from '../agents/definition.ts';
import { defaultEnvironment } from '../environments/default-environment.ts';
import { checkVaults } from '../vaults/references.ts';
import { attach } from '../resources/attach.ts';

interface Opening extends Pick<
  CreateSession,
  'agent' | 'environment_id' | 'title' | 'metadata' | 'budget' | 'paddock' | 'resources' | 'vault_ids'
> {
  run?: { model: Agent['model'] | undefined; budgeted: boolean };
}

export async function requirePrice(tx: TenantTx, modelId: string, field: string): Promise<void> {
  const { id, price } = await requireModel(tx, modelId);
  if (!price)
    throw new ApiError(
      'model_not_budgetable',
      `${field}: cannot be kept, because ${id} has no price. Give it one in its provider's models.`,
    );
}

export async function openSession(tx: TenantTx, opening: Opening): Promise<SessionLog> {
  const { title = null, metadata = {}, budget = null, paddock, run } = opening;
  const chosen = await chooseAgent(tx, opening.agent, run?.model?.id);
  const agent = SessionAgent.parse({ ...chosen, model: run?.model ?? chosen.model });
  if (budget || run?.budgeted) await requirePrice(tx, agent.model.id, budget ? 'budget' : 'max_cost_usd');
  else await requireModel(tx, agent.model.id);
  await checkVaults(tx, opening.vault_ids);
  const environmentId = await chooseEnvironment(tx, opening.environment_id);
  const { mode = 'execute', unattended = false } = paddock ?? {};
  const log = await tx.sessions.create({
    agent,
    environmentId,
    title,
    metadata,
    budget,
    mode,
    unattended,
    isRun: run !== undefined,
    vaultIds: opening.vault_ids,
  });
  for (const [index, resource] of opening.resources?.entries() ?? [])
    await attach(tx, log, resource, `resources[${index}].`);
  return log;
}

async function chooseAgent(tx: TenantTx, choice: CreateSession['agent'], modelId: string | undefined): Promise<Agent> {
  if (choice === undefined) {
    const agent = await refreshDefaultAgent(tx, modelId);
    if (agent) return agent;
    throw new ApiError(
      'unknown_model',
      "agent: was left out, but this tenant has no model for a default agent. Connect one with `paddock provider add`, or list a provider's models.",
    );
  }
  const named = typeof choice === 'string' ? ({ type: 'agent', id: choice } as const) : choice;
  const version = 'version' in named ? named.version : undefined;
  const stored = found(
    await tx.agents.get(named.id, version),
    version ? `version ${version} of an agent` : 'agent',
    named.id,
  );
  if (stored.archived_at)
    throw new ApiError('agent_archived', 'agent: is archived, so it starts no new sessions. Choose another.');
  const agent = version ? stored : await upToDate(tx, stored);
  if (named.type === 'agent') return agent;
  const { model, system, tools, mcp_servers, skills } = named;
  // Unlike an update, an override replaces the model whole, with its effort.
  const overridden = patchAgent({ ...agent, model: model ?? agent.model }, { system, tools, mcp_servers, skills });
  await checkReferences(tx, overridden, agent);
  return { ...agent, ...overridden };
}

async function chooseEnvironment(tx: TenantTx, id: string | undefined): Promise<string> {
  if (id === undefined) return (await defaultEnvironment(tx, await tx.account.get())).id;
  const environment = found(await tx.environments.lock(id, 'to use'), 'environment', id);
  if (environment.archived_at)
    throw new ApiError(
      'environment_archived',
      'environment_id: is archived, so it takes no new sessions. Choose another.',
    );
  return id;
}
