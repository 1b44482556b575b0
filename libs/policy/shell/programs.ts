import { launchOfFind } from './find.ts';
import { launchCode, RUNS_NOTHING, type CommandLaunch } from './launch.ts';
import type { Word } from './word.ts';
import { launchOfWrapper } from './wrappers.ts';

const BOURNE_SHELLS = new Set(['bash', 'rbash', 'sh', 'dash', 'ash']);
export const SHELLS = new Set([...BOURNE_SHELLS, 'zsh', 'ksh', 'mksh', 'fish', 'csh', 'tcsh']);

const unreadable = (why: string): CommandLaunch => ({ runs: [], unreadable: why });
const PIPED = 'it runs text from its input';

/** Whether a script's name may stand for a pipe, as /dev/stdin and `<(…)` do. */
function mayBeStream({ text, computed }: Word): boolean {
  if (/(^|\/)(std(in|out|err)|fd\/[^/]*|\d+)$/.test(computed?.suffix ?? text)) return true;
  return computed !== null && (computed.prefix.startsWith('/dev/') || !/[./]/.test(computed.suffix));
}

function launchOfShell(program: string, args: readonly Word[], input: Word | undefined): CommandLaunch {
  let flags = '';
  let plain = BOURNE_SHELLS.has(program);
  let at = 0;
  for (let word = args[at]; word && !word.computed && /^[-+]/.test(word.text); word = args[at]) {
    const { text } = word;
    at++;
    if (text === '--' || text === '-') break;
    if (text === '--version' || text === '--help') return RUNS_NOTHING;
    if (text === '--rcfile' || text === '--init-file') {
      plain = false;
      at++;
    } else if (text === '--command') flags += 'c';
    else if (/^[-+][a-zA-Z]+$/.test(text) && !/^-(login|posix|norc|noprofile|verbose|rcfile)$/.test(text)) {
      flags += text;
      at += text.replaceAll(/[^oO]/g, '').length;
    } else if (!/^--(login|posix|norc|noprofile|verbose)$/.test(text)) return unreadable('its options are not known');
  }
  if (/[kO]/.test(flags) || args.slice(0, at).some((word) => word.computed !== null || word.text === 'keyword')) {
    return unreadable('its options change how commands are read');
  }
  const shell = program.endsWith('bash') ? 'bash' : 'other';
  const seenThrough = plain && !flags.includes('i');
  const operand = args[at];
  if (flags.includes('c')) return operand ? launchCode([operand], shell, seenThrough) : RUNS_NOTHING;
  if (operand?.computed?.count === 'any') return unreadable('it runs text that is computed');
  if (operand && !flags.includes('s') && !mayBeStream(operand)) return RUNS_NOTHING;
  const readsInput = !operand || flags.includes('s') || operand.text === '/dev/stdin';
  return input && readsInput ? launchCode([input], shell, seenThrough, true) : unreadable(PIPED);
}

const withoutDashes = (args: readonly Word[]): readonly Word[] => (args[0]?.text === '--' ? args.slice(1) : args);

function launchOfSource(args: readonly Word[], input: Word | undefined): CommandLaunch {
  const [script] = withoutDashes(args);
  if (!script || !mayBeStream(script)) return RUNS_NOTHING;
  return input && script.text === '/dev/stdin' ? launchCode([input], 'same') : unreadable(PIPED);
}

function launchOfTrap(args: readonly Word[]): CommandLaunch {
  const [action] = withoutDashes(args);
  return action && !/^-[lp]*$/.test(action.text) ? launchCode([action], 'later') : RUNS_NOTHING;
}

/** Builtins that can change what later command names mean, each with a pattern for the argument that does so. */
const REDEFINES = new Map(
  Object.entries({
    alias: /=/,
    hash: /^-\w*p/,
    enable: /^[^-]/,
    fc: /^/,
    jobs: /^-\w*x/,
    mapfile: /^-\w*C/,
    readarray: /^-\w*C/,
    compgen: /^-\w*[CFW]/,
    set: /^(-[a-zA-Z]*[kH]|keyword$|histexpand$)/,
    shopt: /^(lastpipe|cdable_vars|autocd|keyword|histexpand)$/,
  }),
);

function redefines(program: string, args: readonly Word[]): boolean {
  const telling = REDEFINES.get(program);
  if (!telling || (program === 'set' && args[0]?.text === '--')) return false;
  return args.some((arg) => arg.computed !== null || telling.test(arg.text));
}

const definesGitAlias = (args: readonly Word[]): boolean =>
  args.some((arg, index) => args[index - 1]?.text === '-c' && /^alias\./i.test(arg.text));

/**
 * Finds what a command launches.
 * @param input The command's own here-document or here-string.
 */
export function launchOf(program: string, args: readonly Word[], input: Word | undefined): CommandLaunch {
  if (SHELLS.has(program)) return launchOfShell(program, args, input);
  if (program === 'eval') return launchCode(withoutDashes(args), 'same', true);
  if (program === 'source' || program === '.') return launchOfSource(args, input);
  if (program === 'trap') return launchOfTrap(args);
  if (program === 'find') return launchOfFind(args);
  if (redefines(program, args) || (program === 'git' && definesGitAlias(args))) {
    return unreadable('it changes what later words run');
  }
  return launchOfWrapper(program, args) ?? RUNS_NOTHING;
}
