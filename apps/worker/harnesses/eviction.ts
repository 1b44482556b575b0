import type { FairShare } from '#shares';

interface IdleProcess {
  tenantId: string;
  /** In mid-turn, as when it waits for an approval. */
  busy: boolean;
  idleSince: number;
}

/**
 * The program to end so that `tenantId` can start one: an idle one before one in mid-turn, then one of the tenant that has
 * most, then the oldest. A tenant that has no more than the asker loses only idle programs, and only if that
 * can give the asker a place.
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
