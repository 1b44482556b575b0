import { quote, type ShellState } from '#policy';
import { shellScript } from '#sandbox';
import { REPORT_ARRAY, restoreDefinitions } from './definitions.ts';
import { isCarried, MAX_VARIABLES_CHARS } from './variables.ts';

/** The shell reports its state on this descriptor, which is far above those that scripts choose for themselves. */
const REPORT_FD = 213;

const AWK_FOLDER = '/tmp/.paddock-monitor';

const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_';
/** Expands to the name of every variable without starting a process. */
const ALL_NAMES = LETTERS.replaceAll(/./g, (letter) => `"\${!${letter}@}" `);

/** Every shell has these, and `isCarried` refuses them. Reporting them would only take time. */
const NEVER_CARRIED =
  '__paddock*|BASH*|_|COMP_*|DIRSTACK|EPOCHREALTIME|EPOCHSECONDS|EUID|UID|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO|OPTIND|PIPESTATUS|PPID|PS4|RANDOM|SRANDOM|SECONDS|SHELLOPTS';

// These functions have to work under whatever options and functions the command has set, hence `builtin`.
// The first report is of the variables that the shell started with, which differ by image and by session.
// Definitions come last, so that too many of them cannot crowd out the rest. Only listing functions takes a fork.
// Records are printed together, since each write wakes the runner.
const REPORT_STATE = `__paddock_exported() {
  builtin local __paddock_name
  __paddock_records=() __paddock_others=()
  for __paddock_name in ${ALL_NAMES}; do
    case $__paddock_name in BASH_ENV) ;; ${NEVER_CARRIED}) builtin continue ;; esac
    case \${!__paddock_name@a} in
      *[aA]*) __paddock_others+=("$__paddock_name") ;;
      *x*) __paddock_records+=("$1=$__paddock_name=\${!__paddock_name:0:${MAX_VARIABLES_CHARS + 1}}") ;;
      *) __paddock_others+=("$__paddock_name") ;;
    esac
  done
  builtin printf '%s\\0' "\${__paddock_records[@]}"
} >&${REPORT_FD}
__paddock_unexported() {
  builtin local __paddock_name __paddock_kind __paddock_key
  __paddock_records=()
  for __paddock_name in "\${__paddock_others[@]}"; do
    case \${!__paddock_name@a} in *a*) __paddock_kind=array ;; *A*) __paddock_kind=map ;; *) __paddock_kind= ;; esac
    if [[ ! $__paddock_kind ]]; then
      __paddock_records+=("$1=$__paddock_name=\${!__paddock_name:0:${MAX_VARIABLES_CHARS + 1}}")
    elif [[ $1 == local ]]; then${REPORT_ARRAY}
    fi
  done
  builtin printf '%s\\0' "\${__paddock_records[@]}"
} >&${REPORT_FD}
__paddock_report() {
  builtin local - __paddock_name IFS=$'\\n'
  builtin set -f +eu
  [[ $__paddock_reported ]] && builtin return
  __paddock_reported=1
  builtin shopt -u nocasematch
  builtin printf 'cwd='; builtin pwd -P; builtin printf '\\0'
  __paddock_exported variable
  builtin printf 'complete=\\0'
  __paddock_unexported local
  for __paddock_name in "\${!BASH_ALIASES[@]}"; do
    builtin printf 'alias=%s=%s\\0' "$__paddock_name" "\${BASH_ALIASES[$__paddock_name]}"
  done
  if builtin compgen -A function -X '__paddock*' >/dev/null; then
    for __paddock_name in $(builtin compgen -A function -X '__paddock*'); do
      builtin printf 'function=%s=' "$__paddock_name"; builtin declare -f -- "$__paddock_name"; builtin printf '\\0'
    done
  fi
  builtin printf 'defined=\\0'
} >&${REPORT_FD}
__paddock_exported initial
__paddock_unexported preset`;

/** From here on, any name but `builtin` may be one of the agent's functions. */
const RUN = ['eval "$__paddock_definitions"', 'builtin eval -- "$__paddock_command"'];

const RECEIVE = [
  `IFS= read -r -N ${2 ** 31 - 1} __paddock_setup`,
  'exec </dev/null',
  'eval "$__paddock_setup"',
  '[[ $__paddock_whole ]] || exit',
];

// The script is one line, so that errors count lines from the start of the command. It reports the state after the
// command, in case that replaced the trap, and also in the trap, in case the command called exit.
const SHELL = [
  ...RECEIVE,
  `trap '{ __paddock_report || :; } 2>/dev/null' EXIT`,
  ...RUN,
  '{ __paddock_code=$?; __paddock_report || :; builtin exit "$__paddock_code"; } 2>/dev/null',
].join('; ');

// Debian's awk is mawk, which waits for a full buffer of input whatever the program flushes. So a monitor finds an awk
// that reads line by line first on its PATH. That mode ignores RS, so a program that mentions RS does without it.
const LINE_BY_LINE_AWK = String.raw`
if [[ $(readlink -f -- "$(type -P awk)") == */mawk ]] && mkdir -p ${AWK_FOLDER}; then
  __paddock_awk=$(mktemp ${AWK_FOLDER}/XXXXXX) &&
    printf '%s\n' '#!/bin/sh' 'case $* in *RS=* | *"RS ="*) exec mawk "$@" ;; esac' 'exec mawk -W interactive "$@"' >$__paddock_awk &&
    chmod +x $__paddock_awk && mv -f $__paddock_awk ${AWK_FOLDER}/awk && PATH=${AWK_FOLDER}:$PATH
fi 2>/dev/null`;

const JOB_SHELL = [...RECEIVE, `printf 'started=\\0' >&${REPORT_FD}`, `exec ${REPORT_FD}>&-`, ...RUN].join('; ');

/** The runner's stderr carries the report. A monitor's own stderr goes there too, and any other's to stdout. */
const redirections = (separateStderr: boolean): string => `exec ${REPORT_FD}>&2${separateStderr ? '' : ' 2>&1'}`;

const exportsOf = (variables: ShellState['variables'] = {}): string =>
  Object.entries(variables)
    .filter(([name]) => isCarried(name))
    .map(([name, value]) => (value === null ? `unset -v ${name}` : `export ${name}=${quote(value)}`))
    .join('\n');

/**
 * The command and the variables travel on stdin: it has no size limit, does not show in a process list, and keeps the
 * variables from affecting how our own programs start. The last line proves that the input was not cut short.
 */
function setup(command: string, shell: ShellState, ...more: string[]): string {
  return [
    `__paddock_command=${quote(command)}`,
    `__paddock_definitions=${quote(restoreDefinitions(shell))}`,
    `cd -- ${quote(shell.cwd)} 2>/dev/null || { printf 'homeless=\\0' >&${REPORT_FD}; exit 1; }`,
    'unset -v OLDPWD',
    exportsOf(shell.variables),
    ...more,
    '__paddock_whole=1',
  ].join('\n');
}

/** Runs a command in a fresh bash. Its output comes merged on stdout, and a report for `readReport` on stderr. */
export function shellProgram(command: string, shell: ShellState): { argv: string[]; stdin: string } {
  const argv = shellScript(`${redirections(false)}; ${SHELL}`);
  return { argv, stdin: [exportsOf(shell.given), REPORT_STATE, setup(command, shell)].join('\n') };
}

/**
 * Runs a command that leaves no state behind. Its stderr begins with `started=` and a NUL as the command begins, or with
 * `homeless=` and a NUL if its directory is gone.
 */
export function jobProgram(command: string, shell: ShellState, isMonitor: boolean): { argv: string[]; stdin: string } {
  return {
    argv: shellScript(`${redirections(isMonitor)}; ${JOB_SHELL}`),
    stdin: `${exportsOf(shell.given)}\n${setup(command, shell, isMonitor ? LINE_BY_LINE_AWK : '')}`,
  };
}
