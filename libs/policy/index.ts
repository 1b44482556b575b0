import type { Coverage, PolicyDocument, PolicyProblem } from '#protocol';
import type { CallToJudge, Permission, StandingGrant, Verdict } from './verdict.ts';

export * from './verdict.ts';

export type PolicyReading =
  | { ok: true; policy: PolicyDocument; warnings: PolicyProblem[] }
  | { ok: false; problems: PolicyProblem[] };
export interface Policies {
  approvals: { expireAfterSeconds: number; maxPending: number; maxGrantSeconds: number };
  limits: {
    monthlyCostUsd: number | null;
    maxSteps: number | null;
    maxJobs: number;
    maxMonitorSeconds: number;
    maxWakesWithoutUser: number;
  };
  allowsModel(id: string): boolean;
}
export interface JudgeOptions {
  permission: Permission;
  grants: readonly StandingGrant[];
}
export const OPEN_POLICY: PolicyDocument = { default: 'allow', rules: [] };
export declare const PRESETS: Record<'open' | 'cautious' | 'strict', string>;
export declare function readPolicy(source: string): PolicyReading;
export declare function decodePolicy(bytes: Uint8Array): string;
export declare function compilePolicies(documents: {
  tenant: PolicyDocument;
  baseline: PolicyDocument | null;
}): Policies;
export declare function judge(call: CallToJudge, policies: Policies, options: JudgeOptions): Verdict;
export declare function coverageFor(
  call: CallToJudge,
  policies: Policies,
  options: JudgeOptions,
  commands: string[],
): { ok: true; covers: Coverage } | { ok: false; message: string };
