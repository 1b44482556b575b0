import { Controller } from '@nestjs/common';
import { found, type Finding, type TriageFinding } from '#protocol';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { download } from '../exports/export.ts';
import { FINDING_FORMATS } from './formats.ts';

const EXPORT_BATCH = 50;

/** Only what differs, so that a form which sends every field back does not settle the severity. */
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
  list(call: Call<'listFindings'>) {
    return call.read((tx) => tx.findings.list(call.query));
  }

  @Serves('exportFindings')
  async export(call: Call<'exportFindings'>) {
    // The order is fixed first, since a finding whose severity changes would move from one page to another.
    const ids = await call.read((tx) => tx.findings.ids(call.query));
    return download('findings', FINDING_FORMATS[call.query.format], async (page = '0') => {
      const end = Number(page) + EXPORT_BATCH;
      const data = await call.read((tx) => tx.findings.getMany(ids.slice(Number(page), end)));
      return { data, next_page: end < ids.length ? String(end) : null };
    });
  }

  @Serves('getFinding')
  async get(call: Call<'getFinding'>) {
    const { id } = call.params;
    return found(await call.read((tx) => tx.findings.get(id)), 'finding', id);
  }

  @Serves('listFindingReports')
  reports(call: Call<'listFindingReports'>) {
    const { id } = call.params;
    return call.read(async (tx) => {
      found(await tx.findings.get(id), 'finding', id);
      return tx.findings.reports(id, call.query);
    });
  }

  @Serves('triageFinding')
  triage(call: Call<'triageFinding'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const current = found(await tx.findings.lock(id), 'finding', id);
      checkExpected(call.body, current);
      const changes = changesTo(current, call.body);
      if (Object.keys(changes).length === 0) return current;
      const { title: name, status, severity, note } = current;
      call.audit(tx, 'finding.triaged', id, { name, ...changes, before: { status, severity, note } });
      return tx.findings.triage(id, changes, call.caller.actor);
    });
  }

  @Serves('deleteFinding')
  delete(call: Call<'deleteFinding'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const { title: name, status, severity } = found(await tx.findings.lock(id), 'finding', id);
      await tx.findings.delete(id);
      call.audit(tx, 'finding.deleted', id, { name, status, severity });
      return { id, type: 'finding_deleted' as const };
    });
  }
}
