import type { SessionHarness } from '#agent';
import { describeHarness, HOSTED_TOOLS } from '#harnesses';
import type { ModelResolution } from '#models';
import { harnessMismatch, harnessMissing, type RunnerMachine } from '#protocol';
import type { SessionRow } from '#store';

/** A child whose tools all run on a device has no use for a program in the sandbox. */
export const usesHarness = ({ agent, lineage }: SessionRow): boolean =>
  agent.paddock.harness !== 'native' && !lineage?.device;

export const installedFor = ({ agent }: SessionRow, machine: RunnerMachine | undefined) =>
  machine?.harnesses.find(({ name }) => name === agent.paddock.harness);

/** The session's harness as its runner has it. */
export function harnessFor(
  session: SessionRow,
  model: ModelResolution,
  machine: RunnerMachine | undefined,
): SessionHarness | undefined {
  if (!usesHarness(session)) return undefined;
  const name = session.agent.paddock.harness;
  const installed = installedFor(session, machine);
  if (!installed) return { name, problem: harnessMissing(name), approvals: true, steering: true, tools: HOSTED_TOOLS };
  const known = describeHarness(installed);
  const mismatch = model.ok ? harnessMismatch(known, { id: model.info.id, type: model.format ?? undefined }) : null;
  const tools = known.capabilities.approvals ? HOSTED_TOOLS : [];
  return { name, problem: known.problem ?? mismatch, ...known.capabilities, tools };
}
