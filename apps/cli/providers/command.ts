import { Argument, type Command } from 'commander';
import {
  collect,
  examples,
  lazily,
  parseCount,
  parseDollars,
  subcommand,
  subcommandsOf,
  TENANT_ACCESS,
} from '../client/declare.ts';

const SHARED = "the operator's, which every tenant can use (needs the operator's key)";

const KEY_HELP = `
The provider's key is asked for without showing it, or read from stdin. It is
never taken from variables such as ANTHROPIC_API_KEY. A model's sizes and prices
are looked up, so give them only to correct what \`provider models\` shows.
Prices are US dollars a million tokens.`;

// A copy of `ProviderType`, since importing the protocol would slow down the help. A test keeps the two equal.
const TYPES =
  'anthropic openai google bedrock vertex azure openrouter deepseek mistral ollama vllm llama_cpp openai_compatible';

const withParticulars = (command: Command): Command =>
  command
    .option('--base-url <url>', "where it is, if not at the maker's usual address")
    .option('--region <region>', 'for bedrock and vertex, in place of --base-url')
    .option('--api-key <key>', 'the key; other users of this machine can see a flag')
    .option('--no-api-key', 'the server needs no key')
    .option('--access-key-id <id>', 'sign with an AWS access key; its secret is asked for')
    .option('--credentials <file>', "JSON in place of a key, such as a service account's")
    .option('--header <name[: value]>', 'send it with every request; without a value, that is asked for', collect)
    .option('--extra-body <json>', 'merge it into the body of every request')
    .option('--base-model <id>', "the model behind a deployment's or a profile's name")
    .option('--context-window <tokens>', 'how much the model can read at once', parseCount)
    .option('--max-output-tokens <tokens>', 'how much it can write in one reply', parseCount)
    .option('--input-price <usd>', 'the price of input', parseDollars)
    .option('--output-price <usd>', 'the price of output', parseDollars)
    .option('--cache-read-price <usd>', 'the price of input read from the cache', parseDollars)
    .option('--cache-write-price <usd>', 'the price of input written to the cache', parseDollars)
    .addHelpText('after', KEY_HELP);

export function addProvider(program: Command): void {
  const provider = program
    .command('provider')
    .description('connect, change, test and remove model providers')
    .addHelpText('after', `${TENANT_ACCESS}\n${examples('paddock provider add anthropic')}`);
  const declare = subcommandsOf(provider, () => import('./actions.ts'));

  const add = subcommand(
    provider,
    'add',
    'connect a model, once it has called a tool in a test',
    'anthropic',
    'openai --model MODEL < key.txt',
    'vertex --credentials account.json --region global --model MODEL',
    'ollama --no-api-key --model MODEL',
  )
    .addArgument(new Argument('<type>', 'the API that it speaks').choices(TYPES.split(' ')))
    .option('--model <id>', "the provider's id for the model (default: choose from what it serves)")
    .option('--name <name>', 'the first part of provider/id (default: the type)')
    .option('--shared', `make it ${SHARED}`)
    .option('--keep', 'keep the provider even if the test fails')
    .action(lazily(() => import('./add.ts'), 'add'));
  withParticulars(add);

  const update = declare(
    'update <name>',
    "replace a provider's key or address, or add or change a model",
    'anthropic --new-key',
    'openai --model MODEL --input-price 2 --output-price 8',
  )
    .option('--new-key', 'ask for a key that replaces the stored one')
    .option('--model <id>', 'the model to add, or whose prices and sizes to change')
    .option('--shared', `it is ${SHARED}`);
  withParticulars(update)
    .option('--no-header', 'remove its extra headers')
    .option('--no-extra-body', 'remove its extra body fields');

  declare('models [id]', "show models' sizes and prices, and where they come from");

  declare('list', 'list providers and their models').option('--shared', `only ${SHARED}`);

  declare('test <name>', 'have a model call a tool and take its result', 'anthropic')
    .option('--model <id>', 'the model to ask (default: its first)')
    .option('--shared', `it is ${SHARED}`);

  declare('remove <name>', 'remove a provider and its stored key', 'anthropic').option('--shared', `it is ${SHARED}`);
}
