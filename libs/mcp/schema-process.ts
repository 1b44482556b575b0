// A process of its own, since a server's schema can take any amount of time and memory to compile or to match.
// A thread would not do: one large allocation past its limit aborts the whole process.
import { createContext, Script } from 'node:vm';
import { Ajv, type Options } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';

export interface Task {
  schema: Record<string, unknown>;
  input?: Record<string, unknown>;
}

/** Many servers write patterns, such as `\_`, that only the lenient syntax takes. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const CHECK_MS = 1000;

const OPTIONS: Options = { strict: false, logger: false, validateFormats: false };
const COMPILING: Options = {
  ...OPTIONS,
  meta: false,
  validateSchema: false,
  inlineRefs: false,
  code: { optimize: false, regExp: Object.assign(regExp, { code: 'regExp' }) },
};

const [CURRENT, DRAFT_7] = [new Ajv2020(OPTIONS), new Ajv(OPTIONS)];
// Compiles the metaschemas now, so that a time limit never strikes in the middle of that.
for (const dialect of [CURRENT, DRAFT_7]) void dialect.validateSchema({});

function problemOf({ schema: { $schema, ...given }, input }: Task): string | null {
  const schema = { ...given, $async: false as const };
  const older = /draft-0\d/.test(String($schema)) || !CURRENT.validateSchema(schema);
  if (older && !DRAFT_7.validateSchema(schema))
    return DRAFT_7.errorsText(DRAFT_7.errors?.slice(0, 1), { dataVar: 'schema' });
  // An instance keeps the ids of what it has compiled, so no two servers may share one.
  const compiler = older ? new Ajv(COMPILING) : new Ajv2020(COMPILING);
  const accepts = compiler.compile(schema);
  if (input === undefined || accepts(input)) return null;
  const errors = (accepts.errors ?? []).slice(0, 10).map(({ instancePath, message, params }) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
    return `input${instancePath} ${message}${detail === undefined ? '' : ` (${JSON.stringify(detail)})`}`;
  });
  return errors.join('; ');
}

const context = createContext({ problemOf });
const script = new Script('problemOf(task)');

process.on('message', (task: Task) => {
  let problem: unknown;
  try {
    problem = script.runInContext(Object.assign(context, { task }), { timeout: CHECK_MS });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    problem = code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? `checking took more than ${CHECK_MS} ms` : message;
  }
  process.send?.({ problem });
});
