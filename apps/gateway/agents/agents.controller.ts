import { isDeepStrictEqual } from 'node:util';
import { Controller } from '@nestjs/common';
import { found, ApiError } from '#protocol';
import { HarnessChoices } from '../harnesses/available.ts';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { blankAgent, checkReferences, patchAgent, requireModel } from './definition.ts';

@Controller()
export class AgentsController {
  constructor(private readonly harnesses: HarnessChoices) {}

  @Serves('createAgent')
  create(call: Call<'createAgent'>) {
    const { name, model } = call.body;
    return call.commit(async (tx) => {
      await requireModel(tx, model.id);
      const definition = patchAgent(blankAgent(name, model), call.body);
      await checkReferences(tx, definition);
      await this.harnesses.require(tx, definition);
      const agent = await tx.agents.create(definition);
      call.audit(tx, 'agent.created', agent.id, agent);
      return agent;
    });
  }

  @Serves('listAgents')
  list(call: Call<'listAgents'>) {
    return call.read((tx) => tx.agents.list(call.query));
  }

  @Serves('getAgent')
  async get(call: Call<'getAgent'>) {
    const { id } = call.params;
    const { version } = call.query;
    return found(
      await call.read((tx) => tx.agents.get(id, version)),
      version ? `version ${version} of an agent` : 'agent',
      id,
    );
  }

  @Serves('listAgentVersions')
  async versions(call: Call<'listAgentVersions'>) {
    return found(await call.read((tx) => tx.agents.versions(call.params.id, call.query)), 'agent', call.params.id);
  }

  @Serves('updateAgent')
  update(call: Call<'updateAgent'>) {
    const { id } = call.params;
    const { version, model } = call.body;
    return call.commit(async (tx) => {
      const current = found(await tx.agents.lock(id), 'agent', id);
      if (current.archived_at)
        throw new ApiError('agent_archived', 'This agent is archived and cannot be changed. Create another.');
      if (version !== undefined && version !== current.version) {
        throw new ApiError(
          'version_conflict',
          `version: is ${version}, but the agent is at ${current.version}. Read it again, then update it.`,
        );
      }
      checkExpected(call.body, current);
      if (model) await requireModel(tx, model.id);
      const definition = patchAgent(current, call.body);
      if (isDeepStrictEqual(definition, patchAgent(current, {}))) return current;
      await checkReferences(tx, definition, current);
      await this.harnesses.require(tx, definition, current);
      const agent = await tx.agents.addVersion(id, definition);
      call.audit(tx, 'agent.updated', id, agent);
      return agent;
    });
  }

  @Serves('archiveAgent')
  archive(call: Call<'archiveAgent'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const agent = found(await tx.agents.lock(id), 'agent', id);
      if (agent.archived_at) return agent;
      call.audit(tx, 'agent.archived', id, { name: agent.name });
      return tx.agents.archive(agent);
    });
  }
}
