import { Controller } from '@nestjs/common';
import { invalidRequest } from '#protocol';
import { policiesInForce } from '#sessions';
import { Serves, type ApiRequest } from '../http/route.ts';

@Controller()
export class UsageController {
  @Serves('getUsage')
  usage(request: ApiRequest<'getUsage'>) {
    const { to = new Date().toISOString().slice(0, 10), from = `${to.slice(0, 7)}-01` } = request.query;
    if (from > to) throw invalidRequest(`from: is after to (${to}). Name an earlier day.`);
    return request.read(async (tx) => ({
      ...(await tx.usage.report({ ...request.query, from, to })),
      monthly_limit_usd: (await policiesInForce(tx)).limits.monthlyCostUsd,
    }));
  }
}
