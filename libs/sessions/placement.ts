// A session stays on the runner that has its files. One without files goes to any runner of its pool that has room.
import { WORKSPACE_LOST, type SessionRunner } from '#agent';
import type { Placement, SessionLog, TenantTx } from '#store';

/** After an upgrade, the runner with the old workspaces may connect this much later than another. */
const SETTLING_MS = 30_000;

/**
 * The runner that the session should move to now, if any.
 * @param inTurn A command of this turn may have started on its runner, although no files are on record yet.
 */
export function newRunnerFor(
  { hasFiles, runner, runnerDeleted, candidate }: Placement,
  inTurn: boolean,
): Placement['runner'] {
  // A deleted runner's session keeps `hasFiles`, so its next runner reports them missing, and the session is told.
  if ((hasFiles && !runnerDeleted) || !candidate?.hasRoom) return null;
  const stays = runner && (inTurn ? runner.state !== 'lost' : runner.state === 'online');
  return stays ? null : candidate;
}

/** Why the session cannot use its sandbox now, or null if it can. */
export function runnerProblem({
  hasFiles,
  runner,
  runnerDeleted,
  candidate,
  pool,
}: Placement): SessionRunner['problem'] {
  const waiting = (message: string) => ({ message, lasting: false });
  if (runner?.state === 'online') return null;
  if (runner?.state === 'draining') return waiting(`Waiting for the runner ${runner.id}, which is being restarted.`);
  if (runner?.state === 'away') return waiting(`Waiting for the runner ${runner.id}, which is not connected.`);
  if (hasFiles && runner) {
    const message = `The session's files are out of reach: they are on the runner ${runner.id}, which is lost. They come back if the operator starts it again on its data directory. Otherwise, start a new session, or have the operator delete the runner to go on without them.`;
    return { message, lasting: true };
  }
  if (!candidate)
    return waiting(
      `Waiting for a runner: the pool "${pool}" has none. The operator can start one with \`paddock runner\`.`,
    );
  if (!hasFiles || runnerDeleted) return waiting(`Waiting for a runner: all in the pool "${pool}" are full.`);
  if (candidate.connectedMs < SETTLING_MS) return waiting("Waiting for the runner that has the session's files.");
  const message =
    "The session's files are out of reach: they are in a worker's data directory from before runners. The operator can start `paddock runner` on that directory. Otherwise, start a new session.";
  return { message, lasting: true };
}

/** A child's ancestors share its workspace, and would otherwise find it empty without a word. */
export async function tellOfLostWorkspace(tx: TenantTx, log: SessionLog): Promise<void> {
  log.append(WORKSPACE_LOST);
  const parent = log.session.parentId && (await tx.sessions.lock(log.session.parentId));
  if (parent) await tellOfLostWorkspace(tx, parent);
}
