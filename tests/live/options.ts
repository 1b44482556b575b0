import { parseArgs } from 'node:util';
import { CreateProvider, isObject, messageOf, parseJson, type ProviderType } from '#protocol';
import { SetupError } from './install.ts';
import { TASKS } from './tasks.ts';

/** The API formats that llama-server speaks, and the provider type that uses each. */
export const FORMATS = {
  chat: 'llama_cpp',
  responses: 'openai',
  messages: 'anthropic',
} satisfies Record<string, ProviderType>;

const USAGE = `Usage: npm run test:live -- [TASK…] [FORMAT…] [--constrain] [--verbose]
       PADDOCK_LIVE_API_KEY=KEY npm run test:live -- [TASK…] --type TYPE --model ID [--url URL] [--verbose]
Tasks: ${Object.keys(TASKS).join(', ')}. Formats: ${Object.keys(FORMATS).join(', ')}.`;

const OPTIONS = {
  type: { type: 'string' },
  url: { type: 'string' },
  model: { type: 'string' },
  constrain: { type: 'boolean', default: false },
  verbose: { type: 'boolean', default: false },
} as const;

/** Returns the keys of `table` that are in `names`, or all its keys if none is. */
function chosen<Name extends string>(table: Record<Name, unknown>, names: string[]): Name[] {
  const all = Object.keys(table) as Name[];
  const named = all.filter((name) => names.includes(name));
  return named.length > 0 ? named : all;
}

function read(args: string[], env: NodeJS.ProcessEnv) {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { type, url, model, constrain, verbose } = values;
  const unknown = positionals.filter((name) => !Object.hasOwn({ ...TASKS, ...FORMATS }, name));
  if (unknown.length > 0) throw new Error(`There is no task or format named ${unknown.join(', ')}.`);
  const common = { tasks: chosen(TASKS, positionals), formats: chosen(FORMATS, positionals), constrain, verbose };
  if (type === undefined && url === undefined && model === undefined) return { ...common, given: null };

  if (!type || !model) throw new Error('A provider needs both --type and --model.');
  const [local] = [
    ...positionals.filter((name) => name in FORMATS || name === 'overflow'),
    ...(constrain ? ['--constrain'] : []),
  ];
  if (local) throw new Error(`${local} is only for the server that this command starts, so it cannot go with --type.`);
  const more = parseJson(env.PADDOCK_LIVE_FIELDS || '{}');
  if (!isObject(more)) throw new Error('PADDOCK_LIVE_FIELDS must be a JSON object.');
  const fields = { type, base_url: url, api_key: env.PADDOCK_LIVE_API_KEY, models: [model] };
  const provider = CreateProvider.safeParse({ ...fields, ...more, name: 'live' });
  if (!provider.success)
    throw new Error(
      provider.error.issues.map(({ path, message }) => `The provider's ${path.join('.')}: ${message}.`).join('\n'),
    );
  return { ...common, given: { provider: provider.data, model } };
}

export type LiveOptions = ReturnType<typeof read>;

/** Secrets come from the environment, since npm prints arguments and other users can list them. */
export function readOptions(args: string[], env: NodeJS.ProcessEnv): LiveOptions {
  try {
    return read(args, env);
  } catch (error) {
    throw new SetupError(`${messageOf(error)}\n${USAGE}`);
  }
}
