import { InvalidArgumentError, type Command } from 'commander';

export interface JsonOption {
  json?: true;
}

type Action = (...given: never[]) => Promise<void>;

const SECONDS_IN: Partial<Record<string, number>> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

export const TENANT_ACCESS = `
The server and the key are PADDOCK_URL and PADDOCK_API_KEY, or else those of
the \`paddock start\` on this machine.`;

/** An action that loads its module only when it runs. The export gets the command's arguments, then its options. */
export function lazily<Name extends string>(load: () => Promise<Record<NoInfer<Name>, Action>>, name: Name) {
  return async (...given: unknown[]): Promise<void> => {
    const [{ runAction }, module] = await Promise.all([import('./run-action.ts'), load()]);
    await runAction(() => module[name](...(given as never[])));
  };
}

export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/**
 * Declares a subcommand that takes `--json`.
 * @param usage Its name and arguments, such as `show <id>`.
 * @param exampleArguments For each example in its help, what follows the subcommand's name.
 */
export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  ...exampleArguments: string[]
): Command {
  const command = parent.command(usage).description(description).option('--json', 'print JSON');
  const name = `paddock ${parent.name()} ${command.name()}`;
  const lines = exampleArguments.length > 0 ? exampleArguments.map((given) => `${name} ${given}`) : [name];
  return command.addHelpText('after', examples(...lines));
}

type ActionName<Module> = { [Name in keyof Module & string]: Module[Name] extends Action ? Name : never }[keyof Module &
  string];

/** Like `subcommand`, for the subcommands of `parent` whose action is the export of the same name in one module. */
export function subcommandsOf<Module>(parent: Command, load: () => Promise<Module>) {
  return (
    usage: `${ActionName<Module>}${'' | ` ${string}`}`,
    description: string,
    ...exampleArguments: string[]
  ): Command => {
    const command = subcommand(parent, usage, description, ...exampleArguments);
    return command.action(lazily(load as () => Promise<Record<string, Action>>, command.name()));
  };
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0, in digits alone.');
  return Number(text);
}

export function parseDollars(text: string): number {
  if (!/^\$?(\d+\.?\d*|\.\d+)$/.test(text)) throw new InvalidArgumentError('Give US dollars, such as 2.50.');
  return Number(text.replace('$', ''));
}

export function parseSeconds(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)([a-z]?)$/.exec(text) ?? [];
  const total = Number(amount) * (SECONDS_IN[unit] ?? Number.NaN);
  if (!(total > 0)) throw new InvalidArgumentError('Give a length of time, such as 90s, 10m, 2h or 7d.');
  return Math.ceil(total);
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
