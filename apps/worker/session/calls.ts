import { Inject, Injectable } from '@nestjs/common';
import type { CallEffect, ToolResult } from '#agent';
import { SEARCH_TOOLS } from '#protocol';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { isOutage, Store } from '#store';
import type { ToolServices } from '#tools';
import { startChild } from '../children/start.ts';
import type { Deltas } from './deltas.ts';
import { deviceControl } from '../devices/control.ts';
import { Network } from '../network/network.ts';
import { McpCalls } from '../mcp/calls.ts';
import { findingsOf } from '../findings/feature.ts';
import { HarnessEffects } from '../harnesses/effects.ts';
import { JobHost } from '../jobs/host.ts';
import { SessionMemory } from '../memory/session-memory.ts';
import { handOff, LeaseLost, type EffectContext } from './effect-context.ts';

/** Runs a call that the gate has let through. */
@Injectable()
export class Calls {
  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly network: Network,
    private readonly jobs: JobHost,
    private readonly harnesses: HarnessEffects,
    private readonly mcp: McpCalls,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async run(effect: CallEffect, setting: EffectContext, signal: AbortSignal, deltas: Deltas): Promise<ToolResult> {
    const { call } = effect;
    const { tenantId, sessionId, tools } = setting;
    try {
      return await this.network.forCall(effect, setting, (given) => {
        const context = { ...this.contextFor(effect, setting, signal, deltas), ...given };
        if (effect.hosted) return this.harnesses.act(effect, setting, signal, (text) => context.onOutput(text));
        if (call.origin?.type === 'mcp') return this.mcp.run(call.origin, call.input, setting, context);
        if (call.name === SEARCH_TOOLS) return this.mcp.search(call.input, setting, context);
        const tool = tools.find(({ name }) => name === call.name);
        if (!tool) throw new Error(`The gate let the unknown tool ${call.name} through`);
        return tool.run(call.input, context);
      });
    } catch (err) {
      // The cause may name paths of the host, so it goes to the operator only.
      const level = err instanceof LeaseLost || isOutage(err) ? 'warn' : 'error';
      this.logger[level]({ err, tenantId, sessionId, callId: call.id }, 'A call failed in the worker');
      const text =
        "Interrupted, outcome unknown: the call failed in the worker. The operator can find the cause in the worker's log.";
      return { parts: [{ type: 'text', text }], isError: true, unfinished: 'unknown' };
    }
  }

  private contextFor(
    effect: CallEffect,
    setting: EffectContext,
    signal: AbortSignal,
    deltas: Deltas,
  ): Omit<ToolServices, 'web'> {
    const { call, readOnly, shell, files, maxJobMs } = effect;
    return {
      sandbox: this.sandboxes.get(setting),
      jobs: this.jobs.controlFor(setting),
      maxJobMs,
      tenantId: setting.tenantId,
      callId: call.id,
      startChild: (order) =>
        handOff(setting, (tx, log) => startChild(tx, log, order, effect, setting.provisions, this.settings)),
      devices: deviceControl(effect, setting),
      memory: new SessionMemory(setting, this.store, this.settings.PADDOCK_MAX_STORE_MEMORIES),
      submitFinding: findingsOf(setting, call.id),
      readOnly,
      shell,
      startIn: setting.provisions.startIn,
      files: { ...files, shared: files.shared || setting.workspaceOf !== undefined },
      signal,
      onOutput: (text) => deltas.add('tool.output', call.id, text),
      limits: {
        resultChars: this.settings.PADDOCK_MAX_RESULT_CHARS,
        captureBytes: this.settings.PADDOCK_MAX_CAPTURE_BYTES,
        commandSeconds: this.settings.PADDOCK_COMMAND_SECONDS,
        maxCommandSeconds: this.settings.PADDOCK_MAX_COMMAND_SECONDS,
      },
    };
  }
}
