import { Controller } from '@nestjs/common';
import { found, type Finding, type TriageFinding } from '#protocol';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { download } from './download.ts';
import { FINDING_FORMATS } from './findings-export.ts';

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
  export(call: Call<'exportFindings'>) {
    return download('findings', FINDING_FORMATS[call.query.format], (page) =>
      call.read((tx) => tx.findings.list({ ...call.query, page, limit: EXPORT_BATCH })),
    );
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
