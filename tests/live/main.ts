// `npm run test:live`. docs/development.md#live-tests has the method and the figures.
import { cpus } from 'node:os';
import { addSpend, isCall, isResult, NO_SPEND, shorten, textOf, type SessionEvent, type Spend } from '#protocol';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import { fetchPackage, PACKAGE, SetupError } from './install.ts';
import { readOptions, type LiveOptions } from './options.ts';
import { GIT_ADDRESS } from './run.ts';
import { providerBackend, llamaBackend, type ModelBackend, type ResultRow } from './backends.ts';
import { filesIn, TASKS, type FileContents } from './tasks.ts';

const HEADINGS = ['task', 'format', 'model', 'result', 'steps', 'input', 'cached', 'output', 'cost', 'seconds'];
const WIDTHS = [-13, -18, -12, -6, 5, 7, 7, 7, 9, 8];

function printCells(cells: (string | number)[]): void {
  const padded = WIDTHS.map((width, at) =>
    width < 0 ? `${cells[at]}`.padEnd(-width) : `${cells[at]}`.padStart(width),
  );
  console.log(padded.join(' '));
}

const resultOf = ({ faults, mistakes }: ResultRow) =>
  faults.length > 0 ? 'FAULT' : mistakes.length > 0 ? 'wrong' : 'passed';
const costOf = ({ cost_usd }: Spend): string => (cost_usd === null ? 'no price' : `$${cost_usd.toFixed(4)}`);

function printRow(task: string, row: ResultRow, seconds: number): void {
  const { ended, format, constrained, faults, mistakes, notes } = row;
  const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens, output_tokens } = ended.usage;
  const tokens = [input_tokens + cache_creation_input_tokens, cache_read_input_tokens, output_tokens];
  const model = constrained ? 'constrained' : 'unaided';
  printCells([task, format, model, resultOf(row), ended.steps, ...tokens, costOf(ended), seconds.toFixed(0)]);
  // After a fault, the state of the workspace is not the model's doing, so its mistakes are not shown.
  for (const line of [...(faults.length > 0 ? faults : mistakes), ...notes]) console.log(`    ${line}`);
}

function printEvent(event: SessionEvent): void {
  const print = (said: unknown) => console.log(`      ${event.type} ${shorten(JSON.stringify(said), 400)}`);
  if (isCall(event)) print({ [event.name]: event.input });
  else if (isResult(event) || event.type === 'agent.message') print(textOf(event.content));
  else if (event.type === 'notice') print(event.message);
  else if (event.type === 'session.error') print(event.error.message);
  else if (event.type === 'approval.resolved') print(event.status);
  else if (event.type === 'span.model_request_end') print({ [event.paddock.purpose]: event.model_usage });
}

function printSummary(rows: ResultRow[]): void {
  const score = (constrained: boolean): string => {
    const some = rows.filter((row) => row.constrained === constrained);
    return `${some.filter((row) => resultOf(row) === 'passed').length} of ${some.length}`;
  };
  console.log();
  if (rows.some(({ constrained }) => !constrained)) console.log(`Unaided, the model passed ${score(false)}.`);
  if (rows.some(({ constrained }) => constrained))
    console.log(
      `Constrained, ${score(true)} passed. There a grammar in the server chose each call: that tests Paddock, not the model.`,
    );
  console.log(
    `Runs with a fault of Paddock or the protocol: ${rows.filter(({ faults }) => faults.length > 0).length}.`,
  );
  console.log(`Cost: ${costOf(rows.map(({ ended }) => ended).reduce<Spend>(addSpend, NO_SPEND))}.`);
}

async function runAll(
  stack: Stack,
  backend: ModelBackend,
  source: FileContents,
  { tasks, verbose }: LiveOptions,
): Promise<ResultRow[]> {
  const rows: ResultRow[] = [];
  printCells(HEADINGS);
  for (const name of tasks) {
    let began = performance.now();
    for await (const row of backend.run(stack, TASKS[name](source['index.js'] ?? ''), source)) {
      for (const server of stack.servers) {
        row.faults.push(...server.errors);
        server.output = '';
      }
      printRow(name, row, (performance.now() - began) / 1000);
      if (verbose) row.events.forEach(printEvent);
      rows.push(row);
      began = performance.now();
    }
  }
  return rows;
}

async function main(): Promise<number> {
  const options = readOptions(process.argv.slice(2), process.env);
  const source = filesIn(await fetchPackage());
  const backend = options.given ? providerBackend(options.given) : await llamaBackend(options);
  console.log(`${backend.title}, in the source of ${PACKAGE}`);
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}\n`);

  const postgres = await startPostgres();
  try {
    const stack = await Stack.start({
      database: await createDatabaseOn(postgres.url, { owner: 'plain' }),
      privateHosts: [GIT_ADDRESS, ...backend.privateHosts],
      // A model on a CPU sends nothing until it has read the whole prompt.
      settings: { PADDOCK_MODEL_FIRST_BYTE_SECONDS: '900' },
    });
    const rows = await runAll(stack, backend, source, options).finally(() => stack.close());
    printSummary(rows);
    return rows.some(({ faults }) => faults.length > 0) ? 1 : 0;
  } finally {
    await Promise.all([backend.stop?.(), postgres.stop()]);
  }
}

process.exitCode = await main().catch((error: unknown) => {
  if (!(error instanceof SetupError)) throw error;
  console.error(error.message);
  return 2;
});
