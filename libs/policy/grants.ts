import type { Coverage } from '#protocol';
import type { Budget } from './budget.ts';
import { startsWith } from './command-pattern.ts';
import type { Part, ShellCommand } from './part.ts';
import { SHELLS } from './shell/programs.ts';
import { baseName, literal, quote, wordsOfPatterns } from './shell/word.ts';
import { devicePrefix } from './split.ts';

const oneOf = (names: string): RegExp => new RegExp(`^(${names.replaceAll(' ', '|')})$`);

/** Their arguments or their input are a program. */
const INTERPRETERS = oneOf(
  `${[...SHELLS].join(' ')} python[\\d.]* pypy3? node nodejs deno bun tsx ts-node ruby perl php lua Rscript java ` +
    'pwsh [gm]?awk sed psql mysql sqlite3 redis-cli ssh eval source \\. trap',
);
/** Their first argument is no subcommand, and the others decide how much harm they do. */
const WHOLE_ONLY = oneOf(
  'rm rmdir unlink shred dd mv cp ln tee chmod chown kill pkill killall truncate curl wget scp rsync find ' +
    'sudo doas su env xargs timeout nice nohup time stdbuf command builtin exec setsid ionice taskset flock watch busybox',
);
/** They have no subcommands, and one use is much like another. */
const PLAIN = oneOf(
  'cd ls cat head tail wc grep echo printf pwd which stat file du df diff cut tr jq date sleep test \\[ true false ' +
    'touch mkdir basename dirname realpath export pytest jest vitest tsc eslint',
);
/** These leave it to a third word to say what is done. */
const GROUPS = oneOf(
  '(npm|pnpm|yarn|uv|poetry|bundle|pipx)\\s(run|run-script|exec|x|dlx) (gh|aws|gcloud|az)\\s.* ' +
    'docker\\s(compose|container|image|volume|network|system|run|exec) git\\s(submodule|bisect)',
);

const isSubcommand = (text: string | undefined): boolean =>
  text !== undefined && /^[a-z][a-z\d:_-]*$/.test(text) && !INTERPRETERS.test(text) && !WHOLE_ONLY.test(text);

/** How many first words make a command similar to this one. Null if only the whole of it does. */
function similarWords({ words }: ShellCommand): number | null {
  const [name = '', second, third] = words.slice(0, 3).map((word) => (word.computed ? '' : word.text));
  const program = baseName(name);
  if (PLAIN.test(name)) return 1;
  if (INTERPRETERS.test(program) || WHOLE_ONLY.test(program) || !isSubcommand(second)) return null;
  if (!GROUPS.test(`${program} ${second}`)) return 2;
  return isSubcommand(third) ? 3 : null;
}

/** A device's commands are named with its tool first, so that a grant holds on one machine only. */
function grantedForm({ tool, command }: Part): ShellCommand | undefined {
  if (!command || command.words[0]?.text.startsWith('device:')) return undefined;
  return devicePrefix(tool) ? { ...command, words: [literal(tool), ...command.words] } : command;
}

/** `python <<EOF` is a different program each time. */
function runsItsInput({ command }: Part): boolean {
  const program = baseName(command?.words[0]?.text ?? '');
  return !!command?.fed && INTERPRETERS.test(program) && !/^(sed|[gm]?awk)$/.test(program);
}

/** Compiles a grant's coverage into a test of parts. */
export function coverTest(covers: Coverage, budget: Budget): (part: Part) => boolean {
  const [commands, exact] = [wordsOfPatterns(covers.commands), wordsOfPatterns(covers.exact_commands)];
  return (part) => {
    budget.spend(1 + commands.length + exact.length + covers.tools.length);
    if (!part.command) {
      return covers.tools.some(
        ({ tool, path, host }) =>
          tool === part.tool &&
          (path === undefined || (part.path?.known === true && path === part.path.text)) &&
          (host === undefined || host === part.host),
      );
    }
    const command = grantedForm(part);
    if (!command) return false;
    const isWhole = (words: string[]): boolean => words.length === command.words.length && startsWith(command, words);
    return commands.some((words) => startsWith(command, words)) || (exact.some(isWhole) && !runsItsInput(part));
  };
}

const MAX_ENTRIES = 50;

/** What covers calls like these parts, or null if nothing can. */
export function suggestCoverage(parts: readonly Part[], budget: Budget): Coverage | null {
  const commands = new Set<string>();
  const exact = new Set<string>();
  const tools = new Map<string, Coverage['tools'][number]>();
  for (const part of parts) {
    const { tool, path, host, command } = part;
    if (command) {
      const count = similarWords(command);
      const words = command.words.slice(0, count ?? Infinity).map((word) => word.text);
      (count ? commands : exact).add([...(devicePrefix(tool) ? [tool] : []), ...words].map(quote).join(' '));
    } else
      tools.set(`${tool} ${path?.text ?? host}`, { tool, ...(path && { path: path.text }), ...(host && { host }) });
  }
  if (commands.size + exact.size + tools.size > MAX_ENTRIES) return null;
  const covers = { commands: [...commands], exact_commands: [...exact], tools: [...tools.values()] };
  return parts.every(coverTest(covers, budget)) ? covers : null;
}
