import { Argument, type Command } from 'commander';
import { count, dollars, examples, lazily, subcommand, TENANT_ACCESS } from './declare.ts';

const load = () => import('../providers.ts');
const SHARED = "the operator's, which every tenant can use (needs the operator's key)";

const KEY_HELP = `
The provider's key is asked for without showing it, or read from stdin. It is
never taken from variables such as ANTHROPIC_API_KEY. Prices are US dollars a
million tokens; without them there are no costs and no cost limits.`;

const withParticulars = (command: Command): Command =>
  command
    .option('--base-url <url>', "where it is, if not at the maker's usual address")
    .option('--api-key <key>', 'the key; other users of this machine can see a flag')
    .option('--no-api-key', 'the server needs no key')
    .option('--context-window <tokens>', 'how much the model can read at once', count)
    .option('--max-output-tokens <tokens>', 'how much it can write in one reply', count)
    .option('--input-price <usd>', 'the price of input', dollars)
    .option('--output-price <usd>', 'the price of output', dollars)
    .option('--cache-read-price <usd>', 'the price of input read from the cache', dollars)
    .option('--cache-write-price <usd>', 'the price of input written to the cache', dollars)
    .addHelpText('after', KEY_HELP);

export function addProvider(program: Command): void {
  const provider = program
    .command('provider')
    .description('connect, change, test and remove model providers')
    .addHelpText('after', `${TENANT_ACCESS}\n${examples('paddock provider add anthropic')}`);

  const add = subcommand(
    provider,
    'add',
    'connect a model, and test it with one short request',
    'paddock provider add anthropic',
    'paddock provider add openai --model MODEL --input-price 2 --output-price 8 < key.txt',
    'paddock provider add openai_compatible --name ollama --no-api-key \\',
    '  --base-url http://localhost:11434/v1 --model MODEL --context-window 32768',
  )
    .addArgument(
      new Argument('<type>', 'the API that it speaks').choices(['anthropic', 'openai', 'google', 'openai_compatible']),
    )
    .option('--model <id>', "the provider's id for the model (default: choose from what it serves)")
    .option('--name <name>', 'the first part of provider/id (default: the type)')
    .option('--shared', `make it ${SHARED}`)
    .option('--keep', 'keep the provider even if the test fails')
    .action(lazily(() => import('../add-provider.ts'), 'add'));
  withParticulars(add);

  const update = subcommand(
    provider,
    'update <name>',
    "replace a provider's key or address, or add or change a model",
    'paddock provider update anthropic --new-key',
    'paddock provider update openai --model MODEL --input-price 2 --output-price 8',
  )
    .option('--new-key', 'ask for a key that replaces the stored one')
    .option('--model <id>', 'the model to add, or whose prices and sizes to change')
    .option('--shared', `it is ${SHARED}`)
    .action(lazily(load, 'update'));
  withParticulars(update);

  subcommand(provider, 'list', 'list providers and their models', 'paddock provider list')
    .option('--shared', `only ${SHARED}`)
    .action(lazily(load, 'list'));

  subcommand(provider, 'test <name>', 'send a provider one short request', 'paddock provider test anthropic')
    .option('--model <id>', 'the model to ask (default: its first)')
    .option('--shared', `it is ${SHARED}`)
    .action(lazily(load, 'test'));

  subcommand(provider, 'remove <name>', 'remove a provider and its stored key', 'paddock provider remove anthropic')
    .option('--shared', `it is ${SHARED}`)
    .action(lazily(load, 'remove'));
}
