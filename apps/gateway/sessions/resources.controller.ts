import { Controller } from '@nestjs/common';
import { found, invalidRequest, isTrusted, type SessionResource } from '#protocol';
import { attachResource, getSession, lockSession, refuseIfArchived, refuseIfChild } from '#sessions';
import { pageOfList, type SessionLog, type SessionRow, type TenantTx } from '#store';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';

async function lockUnlessChild(tx: TenantTx, id: string): Promise<SessionLog> {
  const log = await lockSession(tx, id);
  refuseIfChild(log, 'resources');
  return log;
}

const resourceOf = ({ resources }: SessionRow, id: string): SessionResource =>
  found(
    resources.find((resource) => resource.id === id),
    'resource of this session',
    id,
  );

@Controller()
export class ResourcesController {
  @Serves('addResource')
  add(request: ApiRequest<'addResource'>) {
    return request.commit(async (tx) => {
      const log = await lockUnlessChild(tx, request.params.id);
      refuseIfArchived(log);
      const resource = await attachResource(tx, log, request.body, '');
      request.audit(tx, 'resource.added', resource.id, resource, log.session.id);
      return resource;
    });
  }

  @Serves('listResources')
  async list(request: ApiRequest<'listResources'>) {
    const { resources } = await request.read((tx) => getSession(tx, request.params.id));
    return pageOfList(resources, request.query);
  }

  @Serves('getResource')
  async get(request: ApiRequest<'getResource'>) {
    return resourceOf(await request.read((tx) => getSession(tx, request.params.id)), request.params.resource);
  }

  @Serves('updateResource')
  update(request: ApiRequest<'updateResource'>) {
    return request.commit(async (tx) => {
      const log = await lockUnlessChild(tx, request.params.id);
      const old = resourceOf(log.session, request.params.resource);
      refuseIfArchived(log);
      checkExpected(request.body, old);
      const { authorization_token: token, paddock } = request.body;
      const field = token === undefined && paddock ? 'paddock.trusted' : 'authorization_token';
      if (old.type !== 'github_repository')
        throw invalidRequest(`${field}: only a repository has one, and this is a ${old.type}.`);
      if (token === undefined && !paddock)
        throw invalidRequest('authorization_token: is required, unless paddock.trusted is given.');
      const trusted = paddock?.trusted ?? isTrusted(old);
      const resource = { ...old, updated_at: log.now.toISOString(), paddock: { trusted } };
      if (token !== undefined) tx.repositoryTokens.set(log.session.id, old.id, token);
      log.setResources(log.session.resources.map((other) => (other === old ? resource : other)));
      request.audit(tx, 'resource.updated', resource.id, resource, log.session.id);
      return resource;
    });
  }

  @Serves('deleteResource')
  delete(request: ApiRequest<'deleteResource'>) {
    return request.commit(async (tx) => {
      const log = await lockUnlessChild(tx, request.params.id);
      const resource = resourceOf(log.session, request.params.resource);
      tx.repositoryTokens.delete(log.session.id, resource.id);
      log.setResources(log.session.resources.filter((other) => other !== resource));
      request.audit(tx, 'resource.deleted', resource.id, resource, log.session.id);
      return { id: resource.id, session_resource_id: resource.id, type: 'session_resource_deleted' as const };
    });
  }
}
