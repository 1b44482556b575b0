import type { SessionHarness } from '#agent';
import { describeHarness, HOSTED_TOOLS, type ProbedHarness } from '#harnesses';
import type { ModelResolution } from '#models';
import { harnessMismatch, harnessMissing, type InstalledHarness } from '#protocol';
import type { SessionRow } from '#store';

/** The agent programs that this worker found when it started. */
export class HarnessCatalog {
  readonly described: InstalledHarness[];

  constructor(private readonly installed: ProbedHarness[]) {
    this.described = installed.map(describeHarness);
  }

  get(name: string): ProbedHarness | undefined {
    return this.installed.find((each) => each.name === name);
  }

  /** A child whose tools all run on a device has no use for a program in the sandbox. */
  forSession({ agent, lineage }: SessionRow, model: ModelResolution): SessionHarness | undefined {
    const name = agent.paddock.harness;
    if (name === 'native' || lineage?.device) return undefined;
    const known = this.described.find((each) => each.name === name);
    if (!known) return { name, problem: harnessMissing(name), approvals: true, steering: true, tools: HOSTED_TOOLS };
    const mismatch = model.ok ? harnessMismatch(known, { id: model.info.id, type: model.format ?? undefined }) : null;
    const tools = known.capabilities.approvals ? HOSTED_TOOLS : [];
    return { name, problem: known.problem ?? mismatch, ...known.capabilities, tools };
  }
}
