import { Approver, Decision, PLAN_TOOL, SEARCH_TOOLS, type JudgedPart, type PolicyRule } from '#protocol';
import type { Budget } from './budget.ts';
import type { Part } from './part.ts';
import type { Policies, RuleSet } from './policies.ts';
import type { Permission } from './verdict.ts';

/** The decision on one part. */
export interface Ruling extends Omit<JudgedPart, 'text' | 'span'> {
  part: Part;
  approver: Approver;
  grantable: boolean;
}

const strictness = (decision: Decision): number => Decision.options.indexOf(decision);
export const demand = (approver: Approver): number => Approver.options.indexOf(approver);

export function strictestApprover(demands: readonly { approver?: Approver | undefined }[]): Approver {
  return Approver.options.findLast((level) => demands.some(({ approver }) => approver === level)) ?? 'anyone';
}

/** Among equally strict ones a rule's comes first, then an unreadable part's. */
export function weight({ decision, source }: Ruling): number {
  return 3 * strictness(decision) + (source === 'rule' ? 2 : source === 'unreadable' ? 1 : 0);
}

export const heavier = (first: Ruling, second: Ruling): Ruling => (weight(second) > weight(first) ? second : first);

function loaderNote({ command }: Part): string | null {
  const loaders = command?.loaders.join(', ');
  return loaders ? `It runs with ${loaders} changed, so no allow pattern, exception or grant covers it.` : null;
}

/**
 * A plan only tells the user what the agent means to do, and a search shows only what a request would list if it had
 * room. So no default or wildcard stops either. A rule that names it does.
 */
export const isOutsideDefault = (tool: string): boolean => tool === PLAN_TOOL || tool === SEARCH_TOOLS;

function ruleOn(part: Part, set: RuleSet, agentId: string | null, budget: Budget): Ruling {
  let strictest: PolicyRule | undefined;
  let possible: PolicyRule | undefined;
  const asking: PolicyRule[] = [];
  const onlyByName = isOutsideDefault(part.tool);
  for (const rule of set.candidates(part, budget)) {
    if (onlyByName && !rule.written.tool?.includes(part.tool)) continue;
    const match = rule.match(part, agentId, budget);
    if (match === 'no') continue;
    const { written } = rule;
    if (written.decision === 'ask') asking.push(written);
    // Text that was not read must not get a better answer than it would if it were shorter.
    if (match === 'maybe' && part.extent !== 'unread') possible ??= written;
    else if (!strictest || strictness(written.decision) > strictness(strictest.decision)) strictest = written;
  }
  const unreadable = part.unreadable ?? (possible && `what it computes could match the rule "${possible.name}"`);
  const ruling = (
    decision: Decision,
    source: Ruling['source'],
    rule: string | null,
    reason: string | null,
  ): Ruling => ({
    part,
    decision,
    source,
    rule,
    reason,
    baseline: set.baseline,
    approver: strictestApprover(asking),
    grantable: !unreadable && asking.every(({ grantable }) => grantable !== false),
  });
  if (strictest && (!unreadable || strictest.decision === 'deny')) {
    const { decision, name, reason } = strictest;
    if (part.extent === 'unread')
      return ruling(decision, 'unreadable', name, `It cannot be judged, and this rule might apply: ${unreadable}.`);
    return ruling(decision, 'rule', name, reason ?? (decision === 'ask' ? loaderNote(part) : null));
  }
  if (unreadable && (possible || asking.length > 0 || set.default !== 'allow')) {
    const decision = set.default === 'deny' ? 'deny' : 'ask';
    const rule = strictest?.decision === decision ? strictest.name : null;
    return ruling(decision, 'unreadable', rule, `It cannot be judged: ${unreadable}.`);
  }
  if (set.default === 'allow' || onlyByName || part.command?.seenThrough) return ruling('allow', 'default', null, null);
  return ruling(set.default, 'default', null, loaderNote(part));
}

const READS = new Set(['read', 'glob', 'grep']);

/** Judges a part by the tenant's rules, the baseline's and the agent's own permission. Null if it is seen through. */
export function rulingFor(
  part: Part,
  policies: Policies,
  agent: { id: string | null; permission: Permission },
  budget: Budget,
): Ruling | null {
  const rulings = policies.ruleSets.map((set) => ruleOn(part, set, agent.id, budget));
  // Where both allow, the tenant's ruling stands: a baseline's allow rule must not satisfy `auto`.
  const ruling = rulings.reduce((first, second) => (second.decision === 'allow' ? first : heavier(first, second)));
  ruling.approver = strictestApprover(rulings);
  ruling.grantable = rulings.every(({ grantable }) => grantable);
  if (part.alwaysAsks && ruling.decision !== 'deny') {
    const ruled = ruling.decision === 'ask' && ruling.source === 'rule';
    const always = { decision: 'ask', source: 'always', rule: null, reason: part.alwaysAsks } as const;
    return { ...ruling, ...(!ruled && always), grantable: false };
  }
  if (ruling.decision !== 'allow') return ruling;
  if (part.command?.seenThrough) return null;
  const vouchedFor = ruling.source === 'rule' || READS.has(part.tool);
  if (agent.permission === 'always_allow' || (agent.permission === 'auto' && vouchedFor)) return ruling;
  return { ...ruling, decision: 'ask', source: 'agent', rule: null, reason: null };
}
