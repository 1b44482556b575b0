import type { ModelInfo } from '#agent';
import { resolveModel } from '#models';
import { AgentDefinition, Refusal, type UpdateAgent } from '#protocol';
import type { TenantTx } from '#store';
import { patchMetadata } from '../http/metadata.ts';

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
  paddock: { harness: 'native', tools: [], max_steps: null },
});

/** A field that is left out stays; null or an empty string clears one. */
export function patchAgent(current: AgentDefinition, patch: UpdateAgent): AgentDefinition {
  const {
    name = current.name,
    model = current.model,
    description = current.description,
    system = current.system,
    tools = current.tools,
  } = patch;
  const { max_steps = current.paddock.max_steps, tools: switches = current.paddock.tools } = patch.paddock ?? {};
  return {
    ...AgentDefinition.parse(current),
    name,
    model,
    description: description || null,
    system: system || null,
    tools: tools ?? [],
    metadata: patchMetadata(current.metadata, patch.metadata),
    paddock: { ...current.paddock, max_steps, tools: switches ?? [] },
  };
}

export async function requireModel(tx: TenantTx, id: string): Promise<ModelInfo> {
  const model = resolveModel(id, await tx.providers.usable(), await tx.account.get());
  if (!model.ok) throw new Refusal('unknown_model', `model: ${model.message}`);
  return model.info;
}
