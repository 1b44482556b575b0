import { Controller } from '@nestjs/common';
import { ApiError } from '#protocol';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { TenantPolicies } from '../policy/documents.ts';
import { AUDIT_FORMATS } from './formats.ts';
import { download } from '../exports/export.ts';

const EXPORT_BATCH = 200;

@Controller()
export class RecordsController {
  constructor(private readonly policies: TenantPolicies) {}

  @Serves('listAudit')
  audit(call: Call<'listAudit'>) {
    const { query } = call;
    if (query.format === 'json') return call.read((tx) => tx.audit.list(query));
    return download('audit', AUDIT_FORMATS[query.format], (page = query.page) =>
      call.read((tx) => tx.audit.list({ ...query, page, limit: EXPORT_BATCH })),
    );
  }

  @Serves('getUsage')
  usage(call: Call<'getUsage'>) {
    const { to = new Date().toISOString().slice(0, 10), from = `${to.slice(0, 7)}-01` } = call.query;
    if (from > to) throw new ApiError('invalid_request', `from: is after to (${to}). Name an earlier day.`);
    return call.read(async (tx) => ({
      ...(await tx.usage.report({ ...call.query, from, to })),
      monthly_limit_usd: (await this.policies.inForce(tx)).limits.monthlyCostUsd,
    }));
  }
}
