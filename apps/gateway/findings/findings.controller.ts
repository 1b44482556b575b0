import { Controller } from '@nestjs/common';
import { found, type Finding, type TriageFinding } from '#protocol';
import { exportPages } from '../exports/export.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { FINDING_FORMATS } from './formats.ts';

const EXPORT_BATCH = 50;

/** Keeps only the fields that differ, so that a form which sends every field back does not pin the severity. */
function changesTo(current: Finding, { status, severity, note }: TriageFinding): TriageFinding {
  return {
    ...(status && status !== current.status && { status }),
    ...(severity && severity !== current.severity && { severity }),
    ...(note !== undefined && (note || null) !== current.note && { note: note || null }),
  };
}

@Controller()
export class FindingsController {
  @Serves('listFindings')
  list(request: ApiRequest<'listFindings'>) {
    return request.read((tx) => tx.findings.list(request.query));
  }

  @Serves('exportFindings')
  async export(request: ApiRequest<'exportFindings'>) {
    // The order is fixed first, since a finding whose severity changes would move from one page to another.
    const ids = await request.read((tx) => tx.findings.ids(request.query));
    return exportPages('findings', FINDING_FORMATS[request.query.format], async (page = '0') => {
      const end = Number(page) + EXPORT_BATCH;
      const data = await request.read((tx) => tx.findings.getMany(ids.slice(Number(page), end)));
      return { data, next_page: end < ids.length ? String(end) : null };
    });
  }

  @Serves('getFinding')
  get(request: ApiRequest<'getFinding'>) {
    return request.find('finding', (tx, id) => tx.findings.get(id));
  }

  @Serves('listFindingReports')
  reports(request: ApiRequest<'listFindingReports'>) {
    const { id } = request.params;
    return request.read(async (tx) => {
      found(await tx.findings.get(id), 'finding', id);
      return tx.findings.reports(id, request.query);
    });
  }

  @Serves('triageFinding')
  triage(request: ApiRequest<'triageFinding'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const current = found(await tx.findings.lock(id), 'finding', id);
      checkExpected(request.body, current);
      const changes = changesTo(current, request.body);
      if (Object.keys(changes).length === 0) return current;
      const { title: name, status, severity, note } = current;
      request.audit(tx, 'finding.triaged', id, { name, ...changes, before: { status, severity, note } });
      return tx.findings.triage(id, changes, request.actor);
    });
  }

  @Serves('deleteFinding')
  delete(request: ApiRequest<'deleteFinding'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const { title: name, status, severity } = found(await tx.findings.lock(id), 'finding', id);
      await tx.findings.delete(id);
      request.audit(tx, 'finding.deleted', id, { name, status, severity });
      return { id, type: 'finding_deleted' as const };
    });
  }
}
