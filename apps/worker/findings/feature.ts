import { SYSTEM } from '#protocol';
import type { SubmitFinding } from '#tools';
import type { EffectContext } from '../session/effect-context.ts';
import type { Feature } from '../session/feature.ts';

export class FindingsFeature implements Feature {
  call: Feature['call'] = ({ call }, context, next) => next({ submitFinding: findingsOf(context, call.id) });
}

/** The finding and its event commit together. */
function findingsOf({ fenced, session: { id: sessionId, agentId } }: EffectContext, toolUseId: string): SubmitFinding {
  return (claim) =>
    fenced(async (tx, log) => {
      const { finding, outcome } = await tx.findings.submit(claim, { agentId, sessionId, toolUseId });
      const { id, title, severity } = finding;
      log.append({
        type: 'finding.submitted',
        finding_id: id,
        tool_use_id: toolUseId,
        title,
        severity,
        merged: outcome !== 'new',
      });
      if (outcome === 'reopened')
        tx.audit.record({
          action: 'finding.reopened',
          actor: SYSTEM,
          targetId: id,
          sessionId,
          details: { name: title },
        });
      return { finding, outcome };
    });
}
