import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';

@Controller()
export class RunnersController extends Service {
  @Serves('listRunners')
  list(request: ApiRequest<'listRunners'>) {
    return this.store.runnerStatuses.list(request.query);
  }

  @Serves('createRunnerToken')
  createToken(request: ApiRequest<'createRunnerToken'>) {
    return request.commit(async (tx) => {
      const token = await tx.runnerTokens.create(request.body);
      request.audit(tx, 'runner_token.created', token.id, request.body);
      return token;
    });
  }

  @Serves('listRunnerTokens')
  listTokens(request: ApiRequest<'listRunnerTokens'>) {
    return request.read((tx) => tx.runnerTokens.list(request.query));
  }

  /** The gateway that has a runner's connection ends it at the runner's next report. */
  @Serves('deleteRunnerToken')
  deleteToken(request: ApiRequest<'deleteRunnerToken'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const { name, pool } = found(await tx.runnerTokens.delete(id), 'runner token', id);
      request.audit(tx, 'runner_token.revoked', id, { name, pool });
      return { id, type: 'runner_token_deleted' as const };
    });
  }
}
