import { messageOf, shorten, type Coverage, type JudgedPart } from '#protocol';
import { Budget, OverBudget } from './budget.ts';
import { coverTest, suggestCoverage } from './grants.ts';
import type { Part } from './part.ts';
import type { Policies } from './policies.ts';
import { demand, heavier, rulingFor, strictestApprover, weight, type Ruling } from './ruling.ts';
import { isLoader } from './shell/variables.ts';
import { patternWords, quote } from './shell/word.ts';
import { devicePrefix, split } from './split.ts';
import type { CallToJudge, Permission, StandingGrant, Verdict } from './verdict.ts';

export interface JudgeOptions {
  permission: Permission;
  grants: readonly StandingGrant[];
}

/** In steps of comparison. */
export const MATCHING_BUDGET = 6_000_000;
const MAX_PARTS = 50;
const MAX_TEXT = 1000;
const MAX_GRANTED_COMMANDS = 50;

const asks = (ruling: Ruling): boolean => ruling.decision === 'ask';

function withGrants(rulings: Ruling[], held: readonly StandingGrant[], budget: Budget): Ruling[] {
  const asking = rulings.filter(asks);
  if (asking.length === 0 || rulings.some(({ decision }) => decision === 'deny')) return rulings;

  const grants = held.map((grant) => ({ ...grant, test: coverTest(grant.covers, budget) }));
  return rulings.map((ruling) => {
    if (!asks(ruling) || !ruling.grantable) return ruling;
    const grant = grants.find(
      ({ authority, test }) => demand(authority) >= demand(ruling.approver) && test(ruling.part),
    );
    return grant ? { ...ruling, decision: 'allow', source: 'grant', grant_id: grant.id } : ruling;
  });
}

function shown({ part, decision, rule, source, baseline, reason, grant_id }: Ruling): JudgedPart {
  const text = shorten(part.text, MAX_TEXT);
  const why = reason && shorten(reason, MAX_TEXT);
  return { text, decision, rule, source, baseline, reason: why, span: part.span, ...(grant_id && { grant_id }) };
}

/** The strictest parts in the order of the line, and one that stands for the rest. */
function listed(rulings: readonly Ruling[], decisive: Ruling): JudgedPart[] {
  if (rulings.length <= MAX_PARTS) return rulings.map(shown);
  const others = rulings
    .filter((ruling) => ruling !== decisive)
    .sort((first, second) => weight(second) - weight(first));
  const left = others.slice(MAX_PARTS - 2);
  const hidden = new Set(left);
  const rest = { ...shown(left.reduce(heavier)), text: `… and ${left.length} more parts`, span: null };
  return [...rulings.filter((ruling) => !hidden.has(ruling)).map(shown), rest];
}

function questionsOf(asking: readonly Ruling[], call: CallToJudge): string[] {
  const line = typeof call.input['command'] === 'string' ? call.input['command'] : '';
  // Values can be long, so only the first question that may depend on them carries them.
  const dependent = asking.find(
    ({ part }) => part.unreadable || part.command?.loaders.length || part.text.includes('$'),
  );
  const named = new Set(dependent && line.match(/\w+/g));
  const carried = Object.entries(call.shell.variables).filter(([name]) => isLoader(name) || named.has(name));
  const keys = asking.map((ruling) => {
    const { tool, text, command, path } = ruling.part;
    const where = command?.directories ?? (path?.known || ruling.part.host ? [] : [call.shell.cwd]);
    const variables = ruling === dependent ? carried.toSorted(([first], [second]) => (first < second ? -1 : 1)) : [];
    return JSON.stringify([tool, text, where, command?.loaders ?? [], variables, ruling.approver]);
  });
  return [...new Set(keys)];
}

function verdictOf(rulings: readonly Ruling[], call: CallToJudge, budget: Budget): Verdict {
  // A call that a grant let through is the grant's doing, whatever rules allowed its other parts.
  const strictest = rulings.reduce(heavier);
  const granted = strictest.decision === 'allow' ? rulings.find(({ source }) => source === 'grant') : undefined;
  const decisive = granted ?? strictest;
  const asking = rulings.filter(asks);
  const grantable = asks(decisive) && asking.every((ruling) => ruling.grantable);
  const parts = asking.map(({ part }) => part);
  return {
    decision: decisive.decision,
    parts: listed(rulings, decisive),
    decisive: shown(decisive),
    approver: strictestApprover(asking),
    suggestedGrant: grantable ? suggestCoverage(parts, budget) : null,
    questions: questionsOf(asking, call),
  };
}

/** A deny rule may be among those that were not reached, so asking would not be enough. */
function refusal(call: CallToJudge, error: unknown): Verdict {
  const cause = error instanceof OverBudget ? 'it has too many parts for these rules; split it up' : messageOf(error);
  const decisive: JudgedPart = {
    text: shorten(call.tool, MAX_TEXT),
    decision: 'deny',
    rule: null,
    source: 'unreadable',
    baseline: false,
    reason: shorten(`It cannot be judged: ${cause}.`, MAX_TEXT),
    span: null,
  };
  return { decision: 'deny', parts: [decisive], decisive, approver: 'anyone', suggestedGrant: null, questions: [] };
}

/** Like `judge`, for a call that is put to several policies. It is parsed only once. */
export function judging(call: CallToJudge, options: JudgeOptions): (policies: Policies) => Verdict {
  const agent = { id: call.agentId, permission: options.permission };
  let parts: Part[] | undefined;
  return (policies) => {
    const budget = new Budget(MATCHING_BUDGET);
    try {
      parts ??= split(call);
      const rulings = parts.flatMap((part) => rulingFor(part, policies, agent, budget) ?? []);
      return verdictOf(withGrants(rulings, options.grants, budget), call, budget);
    } catch (error) {
      return refusal(call, error);
    }
  };
}

/** Decides whether a call may run, must be approved or is refused. Never throws. */
export function judge(call: CallToJudge, policies: Policies, options: JudgeOptions): Verdict {
  return judging(call, options)(policies);
}

/** The suggested grant with the approver's `commands` in place of its own, if that still covers the call. */
export function coverageFor(
  call: CallToJudge,
  policies: Policies,
  options: JudgeOptions,
  commands: string[],
): { ok: true; covers: Coverage } | { ok: false; message: string } {
  const refuse = (message: string) => ({ ok: false as const, message });
  const suggested = judge(call, policies, options).suggestedGrant;
  if (!suggested) return refuse('No grant can cover this call. Allow it once instead.');
  if (commands.length > MAX_GRANTED_COMMANDS) return refuse(`A grant takes at most ${MAX_GRANTED_COMMANDS} commands.`);

  const covers: Coverage = { commands: [], exact_commands: [], tools: suggested.tools };
  for (const command of commands) {
    const read = patternWords(command.trim());
    if ('problem' in read) return refuse(`"${shorten(command, 100)}" ${read.problem}.`);
    const device = devicePrefix(call.tool) && read.words[0] !== call.tool ? [call.tool] : [];
    const pattern = [...device, ...read.words].map(quote).join(' ');
    // A whole command that the approver left as it was stays whole.
    const list = suggested.exact_commands.includes(pattern) ? covers.exact_commands : covers.commands;
    if (!list.includes(pattern)) list.push(pattern);
  }
  const grants = [...options.grants, { id: 'edited', covers, authority: 'other_member' as const }];
  const { decision, decisive } = judge(call, policies, { ...options, grants });
  if (decision === 'allow') return { ok: true, covers };
  return refuse(`The commands do not cover "${shorten(decisive.text, 100)}". Add its first words.`);
}
