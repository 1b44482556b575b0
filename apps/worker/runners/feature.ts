import { Injectable } from '@nestjs/common';
import { runnerHooks, type SessionRunner } from '#agent';
import { CheckpointFailed, RunnerUnavailable } from '#sandbox';
import { departure, runnerProblem } from '#sessions';
import { Store } from '#store';
import { usesHarness } from '../harnesses/catalog.ts';
import type { Feature, TaskResult, TrackedWork } from '../session/feature.ts';
import { WaitingCommands } from './waiting-commands.ts';

function problemIn(error: unknown): SessionRunner['problem'] {
  if (!(error instanceof RunnerUnavailable)) throw error;
  if (!(error instanceof CheckpointFailed && error.isDamaged))
    return { message: `Waiting for the session's files to be restored. ${error.message}`, lasting: false };
  const message = `The session's files cannot be restored, because their checkpoint is damaged. ${error.message} The operator can put that object back from a backup. Otherwise, rewind to an earlier turn.`;
  return { message, lasting: true };
}

/** Has a turn wait for its runner, moves its files to another, and lets a long command go on without a worker's slot. */
@Injectable()
export class RunnersFeature implements Feature {
  constructor(
    private readonly store: Store,
    private readonly commands: WaitingCommands,
  ) {}

  hooks: Feature['hooks'] = (tx, { session }, _model, placement) => {
    if (session.selfHosted) return {};
    const { agent, resources, harnessId } = session;
    const isPlaced =
      agent.skills.length > 0 || resources.some(({ type }) => type !== 'memory_store') || placement.hasSetup;
    return runnerHooks({
      problem: runnerProblem(placement),
      needsRestore: placement.needsRestore,
      departure: session.lineage || session.runningJobs > 0 || harnessId ? null : departure(placement),
      isDraining: placement.runner?.state === 'draining',
      boot: placement.runner?.boot,
      neededToPrepare:
        isPlaced || placement.hasFiles || placement.image !== null || agent.paddock.mcp_servers !== undefined,
      neededToStep: usesHarness(session) && harnessId === null,
      unfollowed: { read: () => tx.commands.unfollowed(session.id) },
    });
  };

  /** A first sandbox starts as soon as the model calls for it, so that it is up when the call has passed the gate. */
  request: Feature['request'] = async (_effect, { sandbox, tools, readOnly, runnerState }, next) => {
    const result = await next();
    const parts = result.attempt.kind === 'replied' ? result.attempt.parts : [];
    const isWanted = parts.some(
      (part) => part.type === 'call' && tools.some((tool) => tool.name === part.name && tool.sandbox),
    );
    if (isWanted && runnerState === 'online') sandbox.warm(readOnly);
    return result;
  };

  call: Feature['call'] = (effect, context, next) =>
    effect.tool.sandbox === 'durable' ? this.commands.run(effect, context, next) : next();

  tasks: Feature['tasks'] = {
    // If that fails, the session stays where it is.
    release: (_task, { sandbox }) =>
      sandbox.release().then(
        () => [],
        (error: unknown) => (error instanceof RunnerUnavailable ? [] : Promise.reject(error)),
      ),
    restore: async (_task, { sandbox }): Promise<TaskResult<SessionRunner['problem']>> => ({
      drafts: [],
      value: await sandbox.restore().then(() => null, problemIn),
    }),
  };

  trackedWork: TrackedWork = {
    name: 'commands',
    list: (workerId, leaseMs) => this.store.workers.commandsToCheck(workerId, leaseMs),
    local: () => this.commands.list(),
    stopIfUnwanted: (id, row) => {
      if (!row) this.commands.handOver(id);
    },
    recover: (tx, log, ids) => tx.commands.abandon(log, ids),
  };
}
