import { Controller } from '@nestjs/common';
import { found, ApiError, type Networking, type NetworkingParams } from '#protocol';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { patchMetadata } from '../http/metadata.ts';
import { Serves } from '../http/route.ts';
import { REGISTRIES_ONLY } from './default-environment.ts';

function patchNetworking(current: Networking | null, patch: NetworkingParams | null | undefined): Networking {
  if (!patch) return current ?? REGISTRIES_ONLY;
  if (patch.type === 'unrestricted') return patch;
  const before = current?.type === 'limited' ? current : null;
  return {
    type: 'limited',
    allowed_hosts: patch.allowed_hosts ?? before?.allowed_hosts ?? [],
    allow_package_managers: patch.allow_package_managers ?? before?.allow_package_managers ?? false,
    allow_mcp_servers: patch.allow_mcp_servers ?? before?.allow_mcp_servers ?? false,
  };
}

@Controller()
export class EnvironmentsController {
  @Serves('createEnvironment')
  create(call: Call<'createEnvironment'>) {
    const { name, description = null, metadata = {}, config } = call.body;
    return call.commit(async (tx) => {
      const environment = await tx.environments.create({
        name,
        description,
        metadata,
        networking: patchNetworking(null, config?.networking),
      });
      call.audit(tx, 'environment.created', environment.id, environment);
      return environment;
    });
  }

  @Serves('listEnvironments')
  list(call: Call<'listEnvironments'>) {
    return call.read((tx) => tx.environments.list(call.query));
  }

  @Serves('getEnvironment')
  async get(call: Call<'getEnvironment'>) {
    return found(await call.read((tx) => tx.environments.get(call.params.id)), 'environment', call.params.id);
  }

  @Serves('updateEnvironment')
  update(call: Call<'updateEnvironment'>) {
    const { id } = call.params;
    const { name, description, metadata = {}, config } = call.body;
    // For environments alone, the core also takes an empty value as a removal.
    const removals = Object.fromEntries(Object.entries(metadata).map(([key, value]) => [key, value || null]));
    return call.commit(async (tx) => {
      const current = found(await tx.environments.lock(id, 'to change'), 'environment', id);
      if (current.archived_at)
        throw new ApiError(
          'environment_archived',
          'This environment is archived and cannot be changed. Create another.',
        );
      checkExpected(call.body, current);
      const environment = await tx.environments.update(id, {
        name: name ?? current.name,
        description: description === undefined ? current.description : description,
        metadata: patchMetadata(current.metadata, removals),
        networking: patchNetworking(current.config.networking, config?.networking),
      });
      call.audit(tx, 'environment.updated', id, environment);
      return environment;
    });
  }

  @Serves('archiveEnvironment')
  archive(call: Call<'archiveEnvironment'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const environment = found(await tx.environments.lock(id, 'to change'), 'environment', id);
      if (environment.archived_at) return environment;
      call.audit(tx, 'environment.archived', id, { name: environment.name });
      return tx.environments.update(id, { archivedAt: new Date() });
    });
  }

  @Serves('deleteEnvironment')
  delete(call: Call<'deleteEnvironment'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const { name } = found(await tx.environments.lock(id, 'to change'), 'environment', id);
      if (await tx.environments.inUse(id))
        throw new ApiError('in_use', 'Sessions use this environment. Archive it instead, or delete them first.');
      await tx.environments.delete(id);
      call.audit(tx, 'environment.deleted', id, { name });
      return { id, environment_id: id, type: 'environment_deleted' as const };
    });
  }
}
