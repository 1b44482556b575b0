import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { presentApproval } from '#store';
import type { Call } from '../http/call.ts';
import { PublicUrl } from '../http/public-url.ts';
import { Serves } from '../http/route.ts';
import { Decisions } from './decide.ts';

@Controller()
export class ApprovalsController {
  constructor(
    private readonly decisions: Decisions,
    private readonly publicUrl: PublicUrl,
  ) {}

  @Serves('listApprovals')
  async list(call: Call<'listApprovals'>) {
    const page = await call.read((tx) => tx.approvals.list(call.query));
    return { ...page, data: page.data.map((row) => presentApproval(row, this.publicUrl.value)) };
  }

  @Serves('getApproval')
  async get(call: Call<'getApproval'>) {
    const { id } = call.params;
    return presentApproval(found(await call.read((tx) => tx.approvals.get(id)), 'approval', id), this.publicUrl.value);
  }

  @Serves('decideApproval')
  decide(call: Call<'decideApproval'>) {
    return this.decisions.decide(call.caller, call.params.id, call.body, (work) => call.commit(work));
  }

  @Serves('listGrants')
  grants(call: Call<'listGrants'>) {
    return call.read((tx) => tx.grants.list(call.query));
  }

  @Serves('deleteGrant')
  revoke(call: Call<'deleteGrant'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      found((await tx.grants.revoke({ id }, call.caller.actor))[0], 'grant', id);
      return { id, type: 'grant_deleted' as const };
    });
  }
}
