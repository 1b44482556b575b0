import { childTask, type CallEffect, type RepositorySetup } from '#agent';
import { roundUsd, SessionAgent, type Actor } from '#protocol';
import { titleFor } from '#sessions';
import type { Settings } from '#settings';
import { reachableServers, type SessionLog, type SessionRow, type TenantTx } from '#store';
import type { ChildRequest } from '#tools';
import type { EffectContext } from '../session/effect-context.ts';
import { chooseDelegate } from './delegates.ts';

async function limitReached(tx: TenantTx, parent: SessionRow, effect: CallEffect, settings: Settings) {
  const { PADDOCK_MAX_CHILD_DEPTH: maxDepth, PADDOCK_MAX_CHILDREN: maxChildren } = settings;
  if ((parent.lineage?.depth ?? 0) >= maxDepth)
    return `Delegation may go ${maxDepth} deep (PADDOCK_MAX_CHILD_DEPTH), and you are at that depth. Do the task yourself.`;
  if (effect.maxCostUsd !== null && roundUsd(effect.maxCostUsd) === 0)
    return 'The budget leaves nothing for it to spend.';
  const open = (await tx.children.descendants(parent.id, 'open')).filter(({ parentId }) => parentId === parent.id);
  return open.length < maxChildren
    ? null
    : `A session may have ${maxChildren} children at once (PADDOCK_MAX_CHILDREN). Make the call again when the others have ended.`;
}

/** The device that the child's tools run on, null for a sandbox, or why the one asked for cannot be used. */
async function chooseDevice(tx: TenantTx, parent: SessionRow, name: string | undefined, requesters: Actor[]) {
  if (name === undefined) return parent.lineage?.device ?? null;
  if (parent.agent.paddock.tools.includes('devices')) return tx.devices.usable(name, requesters);
  return 'device: needs "devices" among this agent\'s paddock.tools.';
}

/** A child has no custom tools, since the client that runs them watches only the parent. On a device it has only the toolset. */
function forChild(agent: SessionAgent, onDevice: boolean): SessionAgent {
  const tools = agent.tools.filter(({ type }) => (onDevice ? type === 'agent_toolset_20260401' : type !== 'custom'));
  const { mcp_servers: _inSandbox, ...paddock } = agent.paddock;
  return SessionAgent.parse({ ...agent, tools, ...(onDevice && { mcp_servers: [], skills: [], paddock }) });
}

/** The child and the parent's `tool.waiting` commit together or not at all. Resolves to why neither did, or to null. */
export async function startChild(
  tx: TenantTx,
  log: SessionLog,
  order: ChildRequest,
  effect: CallEffect,
  { readOnly, state }: EffectContext,
  settings: Settings,
): Promise<string | null> {
  const { session: parent } = log;
  const { call, maxCostUsd, timeLeftMs } = effect;
  const { requesters } = state.turn;
  const { repositories }: RepositorySetup = state.setup;
  const limit = await limitReached(tx, parent, effect, settings);
  if (limit) return limit;
  const chosen = await chooseDelegate(tx, parent.agent, order.agent);
  if (typeof chosen === 'string') return chosen;
  const device = await chooseDevice(tx, parent, order.device, requesters);
  if (typeof device === 'string') return device;

  const agent = forChild(chosen, device !== null);
  const opened = reachableServers(parent);
  const child = await tx.sessions.create({
    agent,
    environmentId: parent.environmentId,
    title: titleFor(order.task),
    metadata: {},
    mode: readOnly ? 'read_only' : parent.mode,
    unattended: parent.unattended,
    budget: null,
    isRun: true,
    resources: device ? [] : parent.resources,
    vaultIds: device ? [] : parent.vaultIds,
    parentId: parent.id,
    lineage: {
      depth: (parent.lineage?.depth ?? 0) + 1,
      rootId: parent.lineage?.rootId ?? parent.id,
      device,
      mcpServers: opened.flatMap(({ url }) => (agent.mcp_servers.some((own) => own.url === url) ? { url } : [])),
    },
  });
  const timeoutMs = Math.min(
    order.timeout_ms || settings.PADDOCK_CHILD_SECONDS * 1000,
    settings.PADDOCK_MAX_CHILD_SECONDS * 1000,
    timeLeftMs ?? Infinity,
  );
  const cost = maxCostUsd !== null && { max_cost_usd: roundUsd(maxCostUsd) };
  const limits = { timeout_seconds: Math.ceil(timeoutMs) / 1000, ...cost };
  child.append(childTask(order.task, requesters, limits, device ? undefined : repositories));
  tx.children.setOwedCall(child, call.id);
  log.append({
    type: 'tool.waiting',
    tool_use_id: call.id,
    child_session_id: child.session.id,
    ...(device && { device }),
  });
  return null;
}
