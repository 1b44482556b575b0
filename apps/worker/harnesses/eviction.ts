import type { FairShare } from '#shares';

interface Resting {
  tenantId: string;
  /** In mid-turn, as when it waits for an approval. */
  busy: boolean;
  restingSince: number;
}

/**
 * The program to end so that `tenantId` can start one: an idle one before one in mid-turn, then one of the tenant that has
 * most, then the oldest. A tenant that has no more than the asker loses only idle programs, and only if that
 * can give the asker a place.
 */
export function chooseEvicted<Program extends Resting>(
  resting: Program[],
  tenantId: string,
  shares: FairShare,
): Program | undefined {
  const held = shares.heldBy(tenantId);
  const heldBy = (program: Resting): number => shares.heldBy(program.tenantId);
  const othersIdle = resting.filter((program) => program.tenantId !== tenantId && !program.busy);
  const idleWouldDo = shares.roomFor(tenantId, shares.free + othersIdle.length) > 0;
  return resting
    .filter((program) => program.tenantId === tenantId || heldBy(program) > held || (!program.busy && idleWouldDo))
    .toSorted((a, b) => Number(a.busy) - Number(b.busy) || heldBy(b) - heldBy(a) || a.restingSince - b.restingSince)[0];
}
