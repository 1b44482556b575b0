import type { Provisions } from '#agent';
import type { McpTool } from '#agent';
import type { Resolution, ResolvedModel } from '#models';
import type { Policies } from '#policy';
import type { Networking } from '#protocol';
import type { SandboxOwner } from '#sandbox';
import type { SessionLog, SessionRow, TenantTx, UsableProvider } from '#store';
import type { Tool } from '#tools';

/** What an effect needs to know about its session, as of the transaction that committed its intent. */
export interface EffectContext extends SandboxOwner {
  session: SessionRow;
  model: Resolution;
  fallbacks: ResolvedModel[];
  providers: UsableProvider[];
  networking: Networking;
  policies: Policies;
  /** The tenant's quota of that name. */
  privateHosts: string[];
  tools: Tool[];
  /** As they were listed for this turn. */
  mcpTools: readonly McpTool[];
  /** As the last preparation left them. */
  provisions: Provisions;
  /** The seq of the intent. */
  seq: number;
  /** One transaction under the session's lock. It rejects with `LeaseLost`, and does nothing, unless the lease still holds. */
  fenced<T>(this: void, work: (tx: TenantTx, log: SessionLog) => T | Promise<T>): Promise<T>;
}

/**
 * Commits the start of work that goes on elsewhere, or resolves to why it did not. An interrupt stops only what it
 * finds, so nothing may start after one.
 */
export function handOff<Refusal>(
  { fenced, sessionId, seq }: EffectContext,
  start: (tx: TenantTx, log: SessionLog) => Promise<Refusal>,
): Promise<Refusal | string> {
  return fenced(async (tx, log) => {
    const interrupted = log.session.lastSeq > seq && (await tx.events.interruptedAfter(sessionId, seq));
    return interrupted ? 'The turn was interrupted.' : start(tx, log);
  });
}

export class LeaseLost extends Error {
  constructor() {
    super('Another worker has taken the session, or it was deleted');
  }
}
