import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { presentApproval } from '#store';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { decideApproval } from './decide.ts';

@Controller()
export class ApprovalsController extends Service {
  @Serves('listApprovals')
  async list(request: ApiRequest<'listApprovals'>) {
    const page = await request.read((tx) => tx.approvals.list(request.query));
    return { ...page, data: page.data.map((row) => presentApproval(row, this.publicUrl.value)) };
  }

  @Serves('getApproval')
  async get(request: ApiRequest<'getApproval'>) {
    return presentApproval(await request.find('approval', (tx, id) => tx.approvals.get(id)), this.publicUrl.value);
  }

  @Serves('decideApproval')
  decide(request: ApiRequest<'decideApproval'>) {
    return decideApproval(this, request.caller, request.params.id, request.body, (work) => request.commit(work));
  }

  @Serves('listGrants')
  grants(request: ApiRequest<'listGrants'>) {
    return request.read((tx) => tx.grants.list(request.query));
  }

  @Serves('deleteGrant')
  revoke(request: ApiRequest<'deleteGrant'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      found((await tx.grants.revoke({ id }, request.actor))[0], 'grant', id);
      return { id, type: 'grant_deleted' as const };
    });
  }
}
