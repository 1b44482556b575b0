import { Controller } from '@nestjs/common';
import { decodePolicy, OPEN_POLICY, PRESETS, readPolicy } from '#policy';
import type { CurrentPolicy, PolicyPreset, PolicyProblem, PolicyVersion } from '#protocol';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { agentOptions, explain } from './check.ts';
import { checkIfMatch, etagOf } from './precondition.ts';
import { replay, type History } from './replay.ts';
import { readDraft, readOrRefuse, savePolicy, TenantPolicies, withDraft } from './documents.ts';
import { unpricedModels } from './unpriced.ts';

const UNSET = { version: 0, policy: OPEN_POLICY, source: PRESETS.open, author: null, created_at: null };

const PRESET_LIST: PolicyPreset[] = Object.entries(PRESETS).map(([name, source]) => ({
  name,
  description: source.slice('# '.length, source.indexOf('\n')),
  policy: readOrRefuse(source).policy,
  source,
}));

function warningsOf(saved: PolicyVersion | null): PolicyProblem[] {
  const reading = saved && readPolicy(saved.source);
  return reading?.ok ? reading.warnings : [];
}

function present(
  { reply }: Pick<Call<'getPolicy'>, 'reply'>,
  saved: PolicyVersion | null,
  warnings: PolicyProblem[],
): CurrentPolicy {
  const current = saved ?? UNSET;
  reply.header('etag', etagOf(current.version));
  return { ...current, warnings };
}

@Controller()
export class PolicyController {
  constructor(private readonly policies: TenantPolicies) {}

  @Serves('getPolicy')
  async get(call: Call<'getPolicy'>) {
    const { saved, unpriced } = await call.read(async (tx) => ({
      saved: await tx.policies.latest(),
      unpriced: await unpricedModels(tx, await this.policies.inForce(tx)),
    }));
    return present(call, saved, [...warningsOf(saved), ...unpriced]);
  }

  @Serves('putPolicy')
  put(call: Call<'putPolicy'>) {
    return this.replace(call);
  }

  @Serves('listPolicyVersions')
  versions(call: Call<'listPolicyVersions'>) {
    return call.read((tx) => tx.policies.list(call.query));
  }

  @Serves('listPolicyPresets')
  presets(_call: Call<'listPolicyPresets'>) {
    return Promise.resolve({ data: PRESET_LIST, next_page: null });
  }

  @Serves('getBaseline')
  async baseline(call: Call<'getBaseline'>) {
    const saved = await call.read((tx) => tx.policies.baseline());
    return present(call, saved, warningsOf(saved));
  }

  @Serves('putBaseline')
  putBaseline(call: Call<'putBaseline'>) {
    return this.replace(call);
  }

  @Serves('checkPolicy')
  async check(call: Call<'checkPolicy'>) {
    const { body } = call;
    const draft = body.policy === undefined ? null : readDraft(body.policy);
    const { versions, policies, options } = await call.read(async (tx) => {
      const current = await tx.policies.currentVersions();
      return {
        versions: { ...current, ...(draft && { policy_version: null }) },
        policies: await (draft ? withDraft(tx, draft.policy, current) : this.policies.inForce(tx, current)),
        options: await agentOptions(tx, body, call.caller.actor),
      };
    });
    const result = { ...explain(body, policies, options), ...versions, warnings: draft?.warnings ?? [] };
    return call.commit(() => Promise.resolve(result));
  }

  @Serves('replayPolicy')
  async replay(call: Call<'replayPolicy'>) {
    const { policy, warnings } = readDraft(call.body.policy);
    const since = new Date(call.body.since ?? 0);
    const history: History = {
      callsBefore: (id) => call.read((tx) => tx.pastCalls.batch(since, id)),
      policiesAt: (versions) =>
        call.read(async (tx) => ({
          actual: await this.policies.inForce(tx, versions),
          draft: await withDraft(tx, policy, versions),
        })),
    };
    const { signal } = call;
    const result = { ...(await replay(history, signal)), warnings };
    // A replay that was abandoned must not become the answer to its retry.
    return signal.aborted ? result : call.commit(() => Promise.resolve(result));
  }

  /** The baseline is the operator's own policy, so both are saved alike. */
  private async replace(call: Call<'putPolicy'> | Call<'putBaseline'>): Promise<CurrentPolicy> {
    const given = readOrRefuse(decodePolicy(call.body));
    const { saved, unpriced } = await call.commit(async (tx) => {
      const latest = await tx.policies.lock();
      checkIfMatch(call.header('if-match'), latest?.version ?? 0);
      return {
        saved:
          latest?.source === given.source ? latest : await savePolicy(tx, given, call.caller.actor, latest?.version),
        // Not through the cache, which must never hold a version that may yet be rolled back.
        unpriced: await unpricedModels(tx, await withDraft(tx, given.policy, await tx.policies.currentVersions())),
      };
    });
    return present(call, saved, [...given.warnings, ...unpriced]);
  }
}
