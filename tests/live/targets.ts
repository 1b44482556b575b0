// What the tasks run on: a provider that the user names, or a server of our own.
import { addressOf } from '#models';
import type { Stack } from '#testing';
import { installLlama, installModel, LLAMA_BUILD, MODEL } from './install.ts';
import { ALIAS, LlamaServer, type Counts } from './llama.ts';
import { FORMATS, type Options } from './options.ts';
import { startRelay } from './relay.ts';
import { runTask, type Result } from './run.ts';
import type { Files, Task } from './tasks.ts';
import { serverFaults } from './verdict.ts';

export interface Row extends Result {
  format: string;
  constrained: boolean;
  notes: string[];
}

export interface Backend {
  title: string;
  privateHosts: string[];
  /** A row for each format. */
  run(stack: Stack, task: Task, source: Files): AsyncGenerator<Row>;
  stop?(): Promise<void>;
}

export function givenProvider({ provider, model }: NonNullable<Options['given']>): Backend {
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

/** All that the model was trained for, and a window that a few results fill. */
const [FULL_WINDOW, SMALL_WINDOW] = [8192, 3072];
/** What Paddock is told of the small one, so that it does not compact in time. */
const OVERSTATED_WINDOW = 100_000;
const MAX_OUTPUT_TOKENS = 100;

const since = (before: Counts, after: Counts): Counts => ({
  input: after.input - before.input,
  cached: after.cached - before.cached,
  output: after.output - before.output,
  overflows: after.overflows - before.overflows,
  brokenGrammars: after.brokenGrammars - before.brokenGrammars,
});

export async function ownServer({ formats, constrain }: Options): Promise<Backend> {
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
      const { mechanical = false, overflows = false } = task;
      const constrained = mechanical || constrain;
      const server = await serverWith(overflows ? SMALL_WINDOW : FULL_WINDOW);
      const context_window = overflows ? OVERSTATED_WINDOW : undefined;
      const models = [{ id: ALIAS, context_window, max_output_tokens: MAX_OUTPUT_TOKENS }];
      for (const format of formats) {
        const before = await server.counts();
        const { url, requests, close } = await startRelay(server.url, constrained ? task.solution : null);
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
