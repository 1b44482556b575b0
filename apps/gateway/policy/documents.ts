import { stringify } from 'yaml';
import { compilePolicies, PRESETS, readPolicy, type Policies } from '#policy';
import {
  ApiError,
  storable,
  type Actor,
  type CreateTenant,
  type PolicyDocument,
  type PolicyProblem,
  type PolicyVersion,
  type PolicyVersions,
  type ReplayPolicy,
} from '#protocol';
import type { TenantTx } from '#store';

const MAX_PROBLEMS_SHOWN = 5;

export interface ReadPolicy {
  policy: PolicyDocument;
  source: string;
  warnings: PolicyProblem[];
}

/** @param located Whether the author has seen this text, so that its lines mean something. */
export function readOrRefuse(source: string, located = true): ReadPolicy {
  const reading = storable(readPolicy(source));
  const problems = (reading.ok ? reading.warnings : reading.problems).map((problem) =>
    located ? problem : { ...problem, line: null, column: null },
  );
  if (reading.ok) return { policy: reading.policy, warnings: problems, source };
  const lines = problems
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ line, path, message }) => [line !== null && `line ${line}`, path, message].filter(Boolean).join(': '));
  throw new ApiError('invalid_policy', `The policy cannot be used. ${lines.join('\n')}`, { problems });
}

/** A policy given inside a JSON body: a document, its text, or the name of a preset. */
export function firstPolicySource(given: CreateTenant['policy'] = 'open'): string {
  if (typeof given !== 'string') return stringify(given);
  return Object.entries(PRESETS).find(([name]) => name === given)?.[1] ?? given;
}

export function readDraft(given: ReplayPolicy['policy']): ReadPolicy {
  return typeof given === 'string'
    ? readOrRefuse(firstPolicySource(given))
    : readOrRefuse(JSON.stringify(given), false);
}

/** A document in place of the tenant's own, together with that version of the baseline. */
export async function withDraft(tx: TenantTx, tenant: PolicyDocument, versions: PolicyVersions): Promise<Policies> {
  const baseline = await tx.policies.baseline(versions.baseline_version);
  return compilePolicies({ tenant, baseline: baseline?.policy ?? null });
}

/** @param after The version that this one replaces, read under `tx.policies.lock()`. */
export async function savePolicy(
  tx: TenantTx,
  { policy, source }: ReadPolicy,
  actor: Actor,
  after = 0,
): Promise<PolicyVersion> {
  const saved = await tx.policies.add(after + 1, policy, source, actor);
  tx.audit.record({
    action: 'policy.updated',
    actor,
    targetId: tx.tenantId,
    details: { version: saved.version, policy },
  });
  return saved;
}
