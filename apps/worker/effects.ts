import { Inject, Injectable } from '@nestjs/common';
import {
  partEventId,
  type Attempt,
  type CallEffect,
  type Effect,
  type Outcome,
  type RequestEffect,
  type ToolResult,
} from '#agent';
import { Egress } from '#egress';
import { connectModel, type Resolution } from '#models';
import { messageOf, type ToolSwitch } from '#protocol';
import { Sandboxes, type SandboxOwner } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type UsableProvider } from '#store';
import { toolsFor } from '#tools';
import { Deltas } from './deltas.ts';
import { JobHost } from './jobs/host.ts';

/** What an effect needs to know about its session, as of the transaction that committed its intent. */
export interface Setting extends SandboxOwner {
  model: Resolution;
  providers: UsableProvider[];
  privateHosts: string[];
  switches: ToolSwitch[];
  /** The seq of the intent. */
  seq: number;
}

/** Makes model requests and runs calls. Every failure comes back as an outcome, so that it reaches the log. */
@Injectable()
export class Effects {
  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly egress: Egress,
    private readonly jobs: JobHost,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async perform(effect: Effect, setting: Setting, signal: AbortSignal): Promise<Outcome> {
    const deltas = new Deltas(setting.seq, (delta) => this.store.bus.publish('deltas', setting.sessionId, delta));
    try {
      if (effect.kind === 'call') return { ...effect, result: await this.call(effect, setting, signal, deltas) };
      return { ...effect, attempt: await this.request(effect, setting, signal, deltas), streamedChars: deltas.chars };
    } finally {
      deltas.end();
    }
  }

  private async request(
    effect: RequestEffect,
    { model, providers, privateHosts }: Setting,
    signal: AbortSignal,
    deltas: Deltas,
  ): Promise<Attempt> {
    try {
      if (!model.ok) throw new Error(model.message);
      const connection = {
        apiKey: providers.find(({ id }) => id === model.provider?.id)?.apiKey() ?? null,
        fetch: this.egress.fetchFor(model.provider?.shared ? [] : privateHosts),
        firstByteMs: this.settings.PADDOCK_MODEL_FIRST_BYTE_SECONDS * 1000,
        idleMs: this.settings.PADDOCK_MODEL_IDLE_SECONDS * 1000,
      };
      return await connectModel(model, connection).request(effect.request, {
        signal,
        onDelta({ kind, part, text }) {
          if (!effect.compaction)
            deltas.add(kind === 'text' ? 'agent.message' : 'agent.thinking', partEventId(effect.id, part), text);
        },
      });
    } catch (error) {
      return { kind: 'failed', cause: 'misconfigured', message: messageOf(error), usage: null };
    }
  }

  private async call(
    { call, readOnly, shell, maxJobMs }: CallEffect,
    setting: Setting,
    signal: AbortSignal,
    deltas: Deltas,
  ): Promise<ToolResult> {
    const { tenantId, sessionId, tenantNumber } = setting;
    try {
      const tool = toolsFor(setting.switches).find(({ name }) => name === call.name);
      if (!tool) throw new Error(`The gate let the unknown tool ${call.name} through`);
      return await tool.run(call.input, {
        sandbox: this.sandboxes.get({ tenantId, sessionId, tenantNumber }),
        jobs: this.jobs.controlFor(setting),
        callId: call.id,
        readOnly,
        shell,
        signal,
        onOutput: (text) => deltas.add('tool.output', call.id, text),
        limits: {
          resultChars: this.settings.PADDOCK_MAX_RESULT_CHARS,
          captureBytes: this.settings.PADDOCK_MAX_CAPTURE_BYTES,
          maxJobMs,
          commandSeconds: this.settings.PADDOCK_COMMAND_SECONDS,
          maxCommandSeconds: this.settings.PADDOCK_MAX_COMMAND_SECONDS,
        },
      });
    } catch (err) {
      // The cause may name paths of the host, so it goes to the operator only.
      this.logger.error({ err, tenantId, sessionId, callId: call.id }, 'The sandbox failed during a call');
      const text =
        "Interrupted, outcome unknown: the sandbox failed. The operator can find the cause in the worker's log.";
      return { parts: [{ type: 'text', text }], isError: true, unfinished: 'unknown' };
    }
  }
}
