import { defaultModel, listModels, resolveModel } from '#models';
import { SYSTEM, ToolSwitch, type Agent, type AgentDefinition, type AvailableModel } from '#protocol';
import type { TenantRow, TenantTx } from '#store';
import { blankAgent, patchAgent } from './definition.ts';

const ALL_TOOLS: AgentDefinition['tools'] = [
  {
    type: 'agent_toolset_20260401',
    default_config: { enabled: true, permission_policy: { type: 'always_allow' } },
    configs: [],
  },
];

/** The default agent as it is, and the model that it should move to, if any. */
async function inspect(tx: TenantTx, tenant: TenantRow, fallbackModel: string | undefined) {
  const existing = tenant.defaultAgentId === null ? null : await tx.agents.get(tenant.defaultAgentId);
  const agent = existing?.archived_at === null ? existing : null;
  const providers = await tx.providers.usable();
  const current = agent && resolveModel(agent.model.id, providers, tenant);
  const best = defaultModel(providers, tenant) ?? (agent ? undefined : fallbackModel);
  const settled = current?.ok && !current.info.scripted;
  return { agent, providers, move: settled || best === agent?.model.id ? undefined : best };
}

/** The tenant's models. The default is the one that a session which names no agent would get. */
export async function availableModels(tx: TenantTx): Promise<AvailableModel[]> {
  const tenant = await tx.account.get();
  const { agent, move, providers } = await inspect(tx, tenant, undefined);
  const chosen = resolveModel(move ?? agent?.model.id ?? '', providers, tenant);
  return listModels(providers, tenant).map((model) => ({
    ...model,
    default: chosen.ok && chosen.info.id === model.id,
  }));
}

/**
 * The tenant's default agent. It is made when there is first a model for it, and gets a new version when its model is
 * gone, or is the demo while a real one exists. Null if there is no agent and no model.
 */
export async function refreshDefaultAgent(tx: TenantTx, fallbackModel?: string): Promise<Agent | null> {
  const seen = await inspect(tx, await tx.account.get(), fallbackModel);
  if (!seen.move) return seen.agent;
  const { agent, move } = await inspect(tx, await tx.account.lock(), fallbackModel);
  if (!move) return agent;

  const model = { id: move };
  const description = 'Used by sessions and runs that name no agent.';
  const next = agent
    ? await tx.agents.addVersion(agent.id, patchAgent(agent, { model }))
    : await tx.agents.create(
        patchAgent(blankAgent('Default agent', model), {
          description,
          tools: ALL_TOOLS,
          paddock: { tools: ToolSwitch.options },
        }),
      );
  if (!agent) await tx.account.update({ defaultAgentId: next.id });
  tx.audit.record({
    action: agent ? 'agent.updated' : 'agent.created',
    actor: SYSTEM,
    targetId: next.id,
    details: next,
  });
  return next;
}
