import { Controller } from '@nestjs/common';
import { found, isTrusted, ApiError, type SessionResource } from '#protocol';
import { pageOfList, type SessionLog, type SessionRow, type TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { refuseIfChild } from './children.ts';
import { refuseIfArchived } from './inputs.ts';
import { attach } from '../resources/attach.ts';

const get = async (tx: TenantTx, id: string) => found(await tx.sessions.get(id), 'session', id);

async function lock(tx: TenantTx, id: string): Promise<SessionLog> {
  const log = found(await tx.sessions.lock(id), 'session', id);
  refuseIfChild(log, 'resources');
  return log;
}

const resourceOf = ({ resources }: SessionRow, id: string): SessionResource =>
  found(
    resources.find((resource) => resource.id === id),
    'resource of this session',
    id,
  );

type Change = Call<'addResource'> | Call<'updateResource'> | Call<'deleteResource'>;

function audit(call: Change, tx: TenantTx, log: SessionLog, verb: string, resource: SessionResource): void {
  tx.audit.record({
    action: `resource.${verb}`,
    actor: call.caller.actor,
    targetId: resource.id,
    sessionId: log.session.id,
    details: resource,
  });
}

@Controller()
export class ResourcesController {
  @Serves('addResource')
  add(call: Call<'addResource'>) {
    return call.commit(async (tx) => {
      const log = await lock(tx, call.params.id);
      refuseIfArchived(log);
      const resource = await attach(tx, log, call.body, '');
      audit(call, tx, log, 'added', resource);
      return resource;
    });
  }

  @Serves('listResources')
  async list(call: Call<'listResources'>) {
    const { resources } = await call.read((tx) => get(tx, call.params.id));
    return pageOfList(resources, call.query);
  }

  @Serves('getResource')
  async get(call: Call<'getResource'>) {
    return resourceOf(await call.read((tx) => get(tx, call.params.id)), call.params.resource);
  }

  @Serves('updateResource')
  update(call: Call<'updateResource'>) {
    return call.commit(async (tx) => {
      const log = await lock(tx, call.params.id);
      const old = resourceOf(log.session, call.params.resource);
      refuseIfArchived(log);
      checkExpected(call.body, old);
      const { authorization_token: token, paddock } = call.body;
      const field = token === undefined && paddock ? 'paddock.trusted' : 'authorization_token';
      if (old.type !== 'github_repository')
        throw new ApiError('invalid_request', `${field}: only a repository has one, and this is a ${old.type}.`);
      if (token === undefined && !paddock)
        throw new ApiError('invalid_request', 'authorization_token: is required, unless paddock.trusted is given.');
      const trusted = paddock?.trusted ?? isTrusted(old);
      const resource = { ...old, updated_at: log.now.toISOString(), paddock: { trusted } };
      if (token !== undefined) tx.repositoryTokens.set(log.session.id, old.id, token);
      log.setResources(log.session.resources.map((other) => (other === old ? resource : other)));
      audit(call, tx, log, 'updated', resource);
      return resource;
    });
  }

  @Serves('deleteResource')
  delete(call: Call<'deleteResource'>) {
    return call.commit(async (tx) => {
      const log = await lock(tx, call.params.id);
      const resource = resourceOf(log.session, call.params.resource);
      tx.repositoryTokens.delete(log.session.id, resource.id);
      log.setResources(log.session.resources.filter((other) => other !== resource));
      audit(call, tx, log, 'deleted', resource);
      return { id: resource.id, session_resource_id: resource.id, type: 'session_resource_deleted' as const };
    });
  }
}
