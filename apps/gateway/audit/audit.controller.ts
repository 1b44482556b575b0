import { Controller } from '@nestjs/common';
import { exportPages } from '../exports/export.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { AUDIT_FORMATS } from './formats.ts';

const EXPORT_BATCH = 200;

@Controller()
export class AuditController {
  @Serves('listAudit')
  audit(request: ApiRequest<'listAudit'>) {
    const { query } = request;
    if (query.format === 'json') return request.read((tx) => tx.audit.list(query));
    return exportPages('audit', AUDIT_FORMATS[query.format], (page = query.page) =>
      request.read((tx) => tx.audit.list({ ...query, page, limit: EXPORT_BATCH })),
    );
  }
}
