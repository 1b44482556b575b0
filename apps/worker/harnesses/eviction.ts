import type { FairShare } from '#shares';

interface IdleProcess {
  tenantId: string;
  /** In mid-turn, as when it waits for an approval. */
  busy: boolean;
  idleSince: number;
}

/**
 * Chooses the process to close so that `tenantId` can start one. It prefers one between turns, then one of the tenant
 * that has the most, then the oldest. A tenant that has no more processes than `tenantId` loses one only between turns,
 * and only if that can free a slot for `tenantId`.
 */
export function chooseEvicted<Program extends IdleProcess>(
  idle: Program[],
  tenantId: string,
  shares: FairShare,
): Program | undefined {
  const held = shares.heldBy(tenantId);
  const heldBy = (program: IdleProcess): number => shares.heldBy(program.tenantId);
  const othersIdle = idle.filter((program) => program.tenantId !== tenantId && !program.busy);
  const idleWouldDo = shares.roomFor(tenantId, shares.free + othersIdle.length) > 0;
  return idle
    .filter((program) => program.tenantId === tenantId || heldBy(program) > held || (!program.busy && idleWouldDo))
    .toSorted((a, b) => Number(a.busy) - Number(b.busy) || heldBy(b) - heldBy(a) || a.idleSince - b.idleSince)[0];
}
