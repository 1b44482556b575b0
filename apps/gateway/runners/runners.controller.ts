import { Controller } from '@nestjs/common';
import { ApiError, found } from '#protocol';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';

const NOT_LOST = 'Only a lost runner can be deleted. Stop it or revoke its token, and wait until it is listed as lost.';

@Controller()
export class RunnersController extends Service {
  @Serves('listRunners')
  list(request: ApiRequest<'listRunners'>) {
    return this.store.runnerStatuses.list(request.query);
  }

  @Serves('deleteRunner')
  delete(request: ApiRequest<'deleteRunner'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const { deleted, ...runner } = found(await tx.lostRunners.delete(id), 'runner', id);
      if (!deleted) throw new ApiError('in_use', NOT_LOST);
      request.audit(tx, 'runner.deleted', id, runner);
      return { id, type: 'runner_deleted' as const };
    });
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

  /** Each gateway looks for revoked tokens once a second, and ends their connections. */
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
