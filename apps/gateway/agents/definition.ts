import type { ModelInfo } from '#agent';
import { resolveModel } from '#models';
import { AgentDefinition, found, ofType, ApiError, type UpdateAgent } from '#protocol';
import type { TenantTx } from '#store';
import { patchMetadata } from '../http/metadata.ts';
import { checkSkills } from '../skills/references.ts';

export const blankAgent = (name: string, model: AgentDefinition['model']): AgentDefinition => ({
  name,
  description: null,
  model,
  system: null,
  tools: [],
  mcp_servers: [],
  skills: [],
  multiagent: null,
  execution_identity: { type: 'service_account' },
  metadata: {},
  paddock: { harness: 'native', tools: [], max_steps: null, delegates: [] },
});

/** A field that is left out stays; null or an empty string clears one. */
export function patchAgent(current: AgentDefinition, patch: UpdateAgent): AgentDefinition {
  const {
    name = current.name,
    description = current.description,
    system = current.system,
    tools = current.tools,
    mcp_servers = current.mcp_servers,
    skills = current.skills,
  } = patch;
  const { id, effort = current.model.effort } = patch.model ?? current.model;
  const {
    harness = current.paddock.harness,
    max_steps = current.paddock.max_steps,
    tools: switches = current.paddock.tools,
    delegates = current.paddock.delegates,
    fallback_models = current.paddock.fallback_models,
  } = patch.paddock ?? {};
  return {
    ...AgentDefinition.parse(current),
    name,
    model: effort ? { id, effort } : { id },
    description: description || null,
    system: system || null,
    tools: tools ?? [],
    mcp_servers: mcp_servers ?? [],
    skills: skills ?? [],
    metadata: patchMetadata(current.metadata, patch.metadata),
    paddock: {
      harness: harness ?? 'native',
      max_steps,
      tools: switches ?? [],
      delegates: delegates ?? [],
      ...(fallback_models?.length && { fallback_models }),
    },
  };
}

type Equipment = Pick<AgentDefinition, 'tools' | 'mcp_servers' | 'skills' | 'paddock'>;

/** Refuses an agent that names something which does not exist. What `before` named already is not looked up again. */
export async function checkReferences(tx: TenantTx, agent: Equipment, before?: Equipment): Promise<void> {
  await checkSkills(tx, agent.skills, before?.skills);
  for (const { mcp_server_name: server } of ofType(agent.tools, 'mcp_toolset')) {
    if (agent.mcp_servers.some(({ name }) => name === server)) continue;
    throw new ApiError(
      'invalid_request',
      `tools: has an mcp_toolset for ${JSON.stringify(server)}, which is not among mcp_servers. Add the server, or remove the toolset.`,
    );
  }
  for (const id of agent.paddock.delegates) {
    if (!before?.paddock.delegates.includes(id)) found(await tx.agents.get(id), 'agent', id);
  }
  const { fallback_models: fallbacks = [], harness } = agent.paddock;
  if (fallbacks.length > 0 && harness !== 'native') {
    throw new ApiError(
      'invalid_request',
      `paddock.fallback_models: cannot be used with the harness ${harness}, whose program is started for one model.`,
    );
  }
  for (const [index, id] of fallbacks.entries()) {
    if (!before?.paddock.fallback_models?.includes(id)) await requireModel(tx, id, `paddock.fallback_models[${index}]`);
  }
}

export async function requireModel(tx: TenantTx, id: string, field = 'model'): Promise<ModelInfo> {
  const model = resolveModel(id, await tx.providers.usable(), await tx.account.get());
  if (!model.ok) throw new ApiError('unknown_model', `${field}: ${model.message}`);
  return model.info;
}
