// What the tasks run on: a provider that the user names, or a local llama.cpp server.
import { addressOf } from '#models';
import type { Stack } from '#testing';
import { installLlama, installModel, LLAMA_BUILD, MODEL } from './install.ts';
import { ALIAS, LlamaServer, type ServerCounts } from './llama.ts';
import { FORMATS, type LiveOptions } from './options.ts';
import { startProxy } from './proxy.ts';
import { runTask, type TaskResult } from './run.ts';
import type { FileContents, LiveTask } from './tasks.ts';
import { serverFaults } from './verdict.ts';

export interface ResultRow extends TaskResult {
  format: string;
  constrained: boolean;
  notes: string[];
}

export interface ModelBackend {
  title: string;
  privateHosts: string[];
  /** Yields one row for each API format. */
  run(stack: Stack, task: LiveTask, source: FileContents): AsyncGenerator<ResultRow>;
  stop?(): Promise<void>;
}

export function providerBackend({ provider, model }: NonNullable<LiveOptions['given']>): ModelBackend {
  return {
    title: `${model}, on a provider of the type ${provider.type}`,
    privateHosts: [new URL(addressOf({ type: provider.type, baseUrl: provider.base_url ?? null })).host],
    async *run(stack, task, source) {
      if (task.overflows) return;
      const result = await runTask(stack, task, source, { provider, model, maxSteps: 25, requests: null });
      yield { ...result, format: provider.type, constrained: false, notes: [] };
    },
  };
}

/** The context window that the model was trained for, and one that a few tool results fill. */
const [FULL_WINDOW, SMALL_WINDOW] = [8192, 3072];
/** Paddock is told that the small window has this size, so that it compacts only after the server refuses a request. */
const OVERSTATED_WINDOW = 100_000;
const MAX_OUTPUT_TOKENS = 100;

const since = (before: ServerCounts, after: ServerCounts): ServerCounts => ({
  input: after.input - before.input,
  cached: after.cached - before.cached,
  output: after.output - before.output,
  overflows: after.overflows - before.overflows,
  brokenGrammars: after.brokenGrammars - before.brokenGrammars,
});

export async function llamaBackend({ formats, constrain }: LiveOptions): Promise<ModelBackend> {
  const programs = await installLlama();
  const weights = await installModel(programs);
  let running: LlamaServer | undefined;

  /** A server is kept from task to task for its prompt cache. */
  async function serverWith(contextWindow: number): Promise<LlamaServer> {
    if (running?.contextWindow === contextWindow) return running;
    await running?.stop();
    return (running = await LlamaServer.start(programs, weights, contextWindow));
  }

  return {
    title: `${MODEL} (Q8_0), on ${process.env.PADDOCK_TEST_TOOLS ? `${programs}/llama-server` : `llama.cpp ${LLAMA_BUILD}`}`,
    privateHosts: ['127.0.0.1'],
    stop: async () => running?.stop(),
    async *run(stack, task, source) {
      const { testsPaddock = false, overflows = false } = task;
      const constrained = testsPaddock || constrain;
      const server = await serverWith(overflows ? SMALL_WINDOW : FULL_WINDOW);
      const context_window = overflows ? OVERSTATED_WINDOW : undefined;
      const models = [{ id: ALIAS, context_window, max_output_tokens: MAX_OUTPUT_TOKENS }];
      for (const format of formats) {
        const before = await server.counts();
        const { url, requests, close } = await startProxy(server.url, constrained ? task.solution : null);
        const provider = { type: FORMATS[format], base_url: `${url}/v1`, api_key: 'none', models };
        const target = { provider, model: ALIAS, maxSteps: constrained ? 25 : 4, requests };
        const { faults, mistakes, ...result } = await runTask(stack, task, source, target).finally(close);
        const counts = since(before, await server.counts());
        faults.push(...serverFaults(result.ended.usage, counts, requests, overflows));
        if (!overflows && result.contextWindow !== FULL_WINDOW)
          faults.push(`Paddock took the window for ${result.contextWindow} tokens, and it is ${FULL_WINDOW}`);
        const notes = counts.overflows > 0 ? [`requests refused as too long: ${counts.overflows}`] : [];
        // A model that has no choice can make no mistake.
        const blame = constrained ? { faults: [...faults, ...mistakes], mistakes: [] } : { faults, mistakes };
        yield { ...result, ...blame, format, constrained, notes };
      }
    },
  };
}
