import { Inject, Injectable } from '@nestjs/common';
import type { McpTool, Outcome, Provisions } from '#agent';
import type { Draft } from '#protocol';
import { LOGGER, type Logger } from '#settings';
import { delegatesBriefing } from '../children/delegates.ts';
import { CredentialBriefing } from '../network/credentials.ts';
import { Repositories } from '../repositories/repositories.ts';
import { McpCatalogues } from '../mcp/catalogues.ts';
import { memoryBriefing } from '../memory/briefing.ts';
import { Mounts } from '../files/mounts.ts';
import type { EffectContext } from './effect-context.ts';

export interface Prepared extends Pick<Provisions, 'repositories' | 'startIn'> {
  /** Errors and notices about what the turn goes on without. */
  drafts?: Draft[];
  /** For the system prompt. It should change only when the facts do, or the provider's cache is lost. */
  briefing?: string;
  mcpTools?: McpTool[];
}

export interface Turn {
  readOnly: boolean;
  signal: AbortSignal;
}

/** Readies one kind of thing that is attached to a session, before each turn's first request. It must be safe to repeat. */
export interface Preparer {
  prepare(setting: EffectContext, turn: Turn): Promise<Prepared>;
}

const FAILED: Draft = {
  type: 'notice',
  code: 'preparation_failed',
  message:
    "Some of the session's files, repositories, skills or servers could not be made ready. The operator can find the cause in the worker's log.",
};

@Injectable()
export class Preparation {
  private readonly preparers: Preparer[];

  constructor(
    credentials: CredentialBriefing,
    repositories: Repositories,
    mcp: McpCatalogues,
    mounts: Mounts,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.preparers = [credentials, repositories, mounts, mcp, memoryBriefing, delegatesBriefing];
  }

  /** In a fixed order, which is that of the briefing. */
  async run(setting: EffectContext, turn: Turn): Promise<Extract<Outcome, { kind: 'prepare' }>['done']> {
    const { tenantId, sessionId } = setting;
    const all: Prepared[] = [];
    for (const preparer of this.preparers) {
      const prepared = await preparer.prepare(setting, turn).catch((err: unknown) => {
        if (!turn.signal.aborted) this.logger.error({ err, tenantId, sessionId }, 'A turn could not be prepared');
        return { drafts: [FAILED] };
      });
      if (turn.signal.aborted) return null;
      all.push(prepared);
    }
    // What was read of a repository must outlast a turn whose preparation failed, or it would be read again after the agent's changes.
    const { repositories, startIn } = all.find((prepared) => prepared.repositories) ?? setting.provisions;
    return {
      drafts: all.flatMap(({ drafts = [] }) => drafts),
      provisions: {
        briefing: all.flatMap(({ briefing }) => briefing || []).join('\n\n'),
        mcpTools: all.flatMap(({ mcpTools = [] }) => mcpTools),
        ...(repositories && { repositories }),
        ...(startIn && { startIn }),
      },
    };
  }
}
