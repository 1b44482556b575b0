import type { Decision, PolicyDocument, PolicyRule } from '#protocol';
import type { Budget } from '../matching/budget.ts';
import { matchesWildcard } from '../matching/wildcard.ts';
import type { ShellCommand } from '../shell/analysis.ts';
import { baseName } from '../shell/word.ts';
import type { CallPart } from './part.ts';
import { CompiledRule } from './rule.ts';

export interface RuleSet {
  baseline: boolean;
  default: Decision;
  rules: readonly PolicyRule[];
  /** Looks up the rules that could match the part, so that a large policy is not scanned. */
  candidates(part: CallPart, budget: Budget): readonly CompiledRule[];
}

/** A tenant's policy and the operator's baseline, compiled. */
export interface Policies {
  readonly ruleSets: readonly [tenant: RuleSet, ...baseline: RuleSet[]];
  readonly approvals: { expireAfterSeconds: number; maxPending: number; maxGrantSeconds: number };
  readonly limits: {
    monthlyCostUsd: number | null;
    /** Null when neither document sets it. */
    maxSteps: number | null;
    maxJobs: number;
    maxMonitorSeconds: number;
    maxWakesWithoutUser: number;
  };
  /** The entries of `network.allowed_hosts` in either document. */
  readonly listedHosts: readonly string[];
  /** @param id `provider/id`. A pattern may also name the bare id. */
  allowsModel(id: string): boolean;
  allowsHarness(name: string): boolean;
  /** Why developers may not open terminals, or null if they may. */
  readonly terminalProblem: string | null;
  /** Names the setting that blocks a host for all of the tenant's environments, or returns null if none does. */
  barsHost(host: string): string | null;
}

function ruleSetOf(document: PolicyDocument, baseline: boolean): RuleSet {
  const rules = document.rules.map((rule) => new CompiledRule(rule));
  const withoutCommand = rules.filter(({ written }) => !written.command);
  const forAnyCommand = withoutCommand.filter(({ written }) => !written.path && !written.host);
  const byProgram = new Map<string, Map<string | undefined, CompiledRule[]>>();
  for (const rule of rules) {
    for (const [program, word] of rule.keys) {
      const byWord = byProgram.get(program) ?? new Map<string | undefined, CompiledRule[]>();
      const siblings = byWord.get(word) ?? [];
      if (siblings.at(-1) !== rule) siblings.push(rule);
      byProgram.set(program, byWord.set(word, siblings));
    }
  }
  const places = new Map(rules.map((rule, place) => [rule, place]));
  /** Returns them in the document's order, since a verdict names the first of equally strict rules. */
  function rulesNaming({ words: [name, ...args] }: ShellCommand, budget: Budget): CompiledRule[] {
    const byWord = byProgram.get(baseName(name?.text ?? ''));
    if (!byWord) return [];
    const words = args.some(({ computed }) => computed)
      ? byWord.keys()
      : new Set([undefined, ...args.map(({ text }) => text)]);
    const named = [...words].flatMap((word) => byWord.get(word) ?? []);
    budget.spend(4 * named.length);
    return [...new Set(named)].sort((first, second) => (places.get(first) ?? 0) - (places.get(second) ?? 0));
  }
  return {
    baseline,
    default: document.default,
    rules: document.rules,
    candidates({ command, unreadable, unreadableKind }, budget) {
      if (unreadableKind === 'script') return [];
      if (unreadable) return rules;
      if (!command) return withoutCommand;
      return [...rulesNaming(command, budget), ...forAnyCommand];
    },
  };
}

/** No rule judges what is typed in a terminal, so a document that restricts anything has to allow terminals by name. */
function terminalProblemOf(document: PolicyDocument | null, name: string): string | null {
  if (!document || document.terminals) return null;
  if (document.terminals === false) return `${name} forbids terminals (terminals: false).`;
  if (document.default === 'allow' && document.rules.every(({ decision }) => decision === 'allow')) return null;
  return `${name} asks about or denies some calls, and nothing would judge what is typed in a terminal. To allow terminals all the same, add "terminals: true" to it.`;
}

export function compilePolicies(documents: { tenant: PolicyDocument; baseline: PolicyDocument | null }): Policies {
  const { tenant, baseline } = documents;
  /** The baseline is a ceiling: it can lower a tenant's limit or the default, but never raise either. */
  const lower = (pick: (document: PolicyDocument) => number | undefined, fallback: number): number =>
    Math.min(pick(tenant) ?? fallback, (baseline && pick(baseline)) ?? Infinity);
  const orNull = (limit: number): number | null => (limit === Infinity ? null : limit);
  return {
    ruleSets: [ruleSetOf(tenant, false), ...(baseline ? [ruleSetOf(baseline, true)] : [])],
    approvals: {
      expireAfterSeconds: lower(({ approvals }) => approvals?.expire_after_seconds, 86_400),
      maxPending: lower(({ approvals }) => approvals?.max_pending, 1000),
      maxGrantSeconds: lower(({ approvals }) => approvals?.max_grant_seconds, 28_800),
    },
    limits: {
      monthlyCostUsd: orNull(lower(({ limits }) => limits?.monthly_cost_usd, Infinity)),
      maxSteps: orNull(lower(({ limits }) => limits?.max_steps, Infinity)),
      maxJobs: lower(({ limits }) => limits?.max_jobs, 16),
      maxMonitorSeconds: lower(({ limits }) => limits?.max_monitor_seconds, 86_400),
      maxWakesWithoutUser: lower(({ limits }) => limits?.max_wakes_without_user, 50),
    },
    listedHosts: [tenant, baseline].flatMap((document) => document?.network?.allowed_hosts ?? []),
    terminalProblem:
      terminalProblemOf(baseline, "The operator's baseline policy") ?? terminalProblemOf(tenant, "The tenant's policy"),
    barsHost(host) {
      const names = (pattern: string): boolean => matchesWildcard(pattern.toLowerCase().replace(/\.$/, ''), host);
      for (const [document, whose] of [
        [baseline, "the operator's baseline policy"],
        [tenant, "the tenant's policy"],
      ] as const) {
        if (document?.network?.blocked_hosts?.some(names)) return `network.blocked_hosts in ${whose}`;
        if (document?.network?.allowed_hosts?.some(names) === false) return `network.allowed_hosts in ${whose}`;
      }
      return null;
    },
    allowsHarness: (name) =>
      [tenant, baseline].every(
        (document) => document?.harnesses?.some((pattern) => matchesWildcard(pattern, name)) ?? true,
      ),
    allowsModel(id) {
      const names = [id, id.slice(id.indexOf('/') + 1)];
      const admits = (pattern: string): boolean => names.some((name) => matchesWildcard(pattern, name));
      return [tenant, baseline].every((document) => document?.models?.some(admits) ?? true);
    },
  };
}
