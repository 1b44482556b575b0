import { Injectable } from '@nestjs/common';
import { runnerHooks } from '#agent';
import { runnerProblem } from '#sessions';
import { Store } from '#store';
import { usesHarness } from '../harnesses/catalog.ts';
import type { Feature, TrackedWork } from '../session/feature.ts';
import { WaitingCommands } from './waiting-commands.ts';

/** Has a turn wait for its runner, and lets a long command go on without a worker's slot. */
@Injectable()
export class RunnersFeature implements Feature {
  constructor(
    private readonly store: Store,
    private readonly commands: WaitingCommands,
  ) {}

  hooks: Feature['hooks'] = (tx, { session }, _model, placement) => {
    const { agent, resources, harnessId } = session;
    const isPlaced = agent.skills.length > 0 || resources.some(({ type }) => type !== 'memory_store');
    return runnerHooks({
      problem: runnerProblem(placement),
      boot: placement.runner?.boot,
      neededToPrepare:
        isPlaced || placement.hasFiles || placement.image !== null || agent.paddock.mcp_servers !== undefined,
      neededToStep: usesHarness(session) && harnessId === null,
      unfollowed: { read: () => tx.commands.unfollowed(session.id) },
    });
  };

  call: Feature['call'] = (effect, context, next) =>
    effect.tool.sandbox === 'durable' ? this.commands.run(effect, context, next) : next();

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
