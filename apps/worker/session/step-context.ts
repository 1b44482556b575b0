import { Inject, Injectable } from '@nestjs/common';
import type { Desk, Inbox, State, World } from '#agent';
import { Egress } from '#egress';
import { HOSTED_TOOLS } from '#harnesses';
import { PolicyCache, standingGrants } from '#policy';
import { SETTINGS, type Settings } from '#settings';
import { activeMs, type SessionLog, type TenantTx } from '#store';
import { toolsFor, type Tool } from '#tools';
import { HarnessCatalog } from '../harnesses/catalog.ts';
import type { EffectContext } from './effect-context.ts';
import { Toolchain } from './toolchain.ts';

/** Gives the agent loop its view of a locked session. */
@Injectable()
export class Desks {
  private readonly policies = new PolicyCache();
  private readonly limits: World['limits'];

  constructor(
    private readonly harnesses: HarnessCatalog,
    private readonly toolchain: Toolchain,
    private readonly egress: Egress,
    @Inject(SETTINGS) settings: Settings,
  ) {
    this.limits = {
      maxSteps: settings.PADDOCK_MAX_STEPS,
      maxOutputTokens: settings.PADDOCK_MAX_OUTPUT_TOKENS ?? null,
      maxJsonDepth: settings.PADDOCK_MAX_JSON_DEPTH,
      maxChildDepth: settings.PADDOCK_MAX_CHILD_DEPTH,
      attempts: settings.PADDOCK_MODEL_ATTEMPTS,
      maxRetryWaitMs: settings.PADDOCK_MAX_RETRY_WAIT_SECONDS * 1000,
    };
  }

  async open(
    tx: TenantTx,
    log: SessionLog,
    { model, fallbacks, networking }: Pick<EffectContext, 'model' | 'fallbacks' | 'networking'>,
    mayPerform: boolean,
  ): Promise<Desk & { tools: Tool[] }> {
    const { versions } = log.tenant;
    const { agent, lineage } = log.session;
    const tools = toolsFor({ agent, resources: log.session.resources, device: lineage?.device });
    const policies = await this.policies.get(tx.tenantId, versions, () => tx.policies.documents(versions));
    const ceilingUsd = await tx.children.ceilingUsd(log);
    const harness = this.harnesses.viewFor(log.session, model);
    const hosted = harness?.approvals ? HOSTED_TOOLS : [];
    const fixed = {
      now: log.now.getTime(),
      model,
      fallbacks: fallbacks.map(({ info }) => info),
      networking,
      addressProblem: (url: string) => this.egress.literalProblem(url, log.tenant.quotas.private_hosts ?? []),
      harness,
      tools: [...hosted, ...tools.filter(({ name }) => !hosted.some((tool) => tool.name === name))],
      system: this.toolchain.description,
      policies,
      versions,
      limits: this.limits,
      jitter: Math.random(),
    };
    let inbox: Inbox | null = null;
    let monthToDateUsd: number | null = null;
    let devices: number | null = null;

    const readInbox = async (state: State): Promise<Inbox> => {
      tx.approvals.lockInbox();
      const [grants, pending] = await Promise.all([tx.grants.heldBy(log), tx.approvals.countPending()]);
      return {
        grants: standingGrants(grants, state.turn?.requesters ?? []),
        room: policies.approvals.maxPending - pending,
      };
    };

    return {
      mayPerform,
      tools,
      append: (draft) => log.append(draft),
      world: () => ({
        ...fixed,
        session: { ...log.session, ceilingUsd, activeMs: activeMs(log.session, log.now) },
        inbox,
        monthToDateUsd,
        devices,
      }),
      async consult(about, state) {
        if (about === 'inbox') inbox = await readInbox(state);
        else if (about === 'month') monthToDateUsd = await tx.usage.monthToDate();
        else devices = (await tx.devices.serving((state.queued[0] ?? state.last).requesters)).length;
      },
    };
  }
}
