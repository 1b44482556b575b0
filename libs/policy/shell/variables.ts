import type { Word } from './word.ts';

/** Stands for a variable whose name is computed, and so may be any. */
export const ANY_VARIABLE = 'a computed variable';
/** Stands for whatever a function or an alias from an earlier call does. */
export const ANY_DEFINITION = 'a function or alias';

const LOADERS = [
  'PATH|CDPATH|HOME|ENV|SHELL|SHELLOPTS|BASHOPTS|BASH_.*|EXECIGNORE|PS4|PROMPT_COMMAND|ZDOTDIR|XDG_CONFIG_.*',
  'LD_.*|DYLD_.*|GCONV_PATH|OPENSSL_(CONF|ENGINES|MODULES)',
  'GIT_.*|SSH_ASKPASS|PAGER|MANPAGER|EDITOR|VISUAL|LESSOPEN|LESSCLOSE|RIPGREP_CONFIG_PATH|TAR_OPTIONS',
  'NODE_OPTIONS|NODE_PATH|npm_config_.*|NPM_CONFIG_.*|YARN_.*',
  'PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT|PYCACHEPREFIX)|PYTEST_(ADDOPTS|PLUGINS)',
  'PERL5.*|PERLLIB|RUBYOPT|RUBYLIB|GEM_(HOME|PATH)|BUNDLE_GEMFILE',
  'CLASSPATH|JAVA_HOME|JAVA_TOOL_OPTIONS|_JAVA_OPTIONS|JDK_JAVA_OPTIONS',
  'CC|CXX|MAKEFLAGS|MAKEFILES|GOFLAGS|RUSTC.*|RUSTFLAGS|CARGO_HOME|KUBECONFIG|DOCKER_CONFIG',
];
const LOADER = new RegExp(`^(${LOADERS.join('|')})$`, 's');

/** Whether the variable changes which program runs or what it loads. */
export const isLoader = (name: string): boolean =>
  name === ANY_VARIABLE || name === ANY_DEFINITION || LOADER.test(name);

/** Whether it is a loader even if it is not exported, because bash itself reads it. */
export const steersBash = (name: string): boolean => /^(PATH|CDPATH|HOME|EXECIGNORE|BASH_.*)$/.test(name);

/** Whether setting it gives bash code to run. */
export const definesCommand = (name: string): boolean => /^BASH_(FUNC_|ENV$|ALIASES$|CMDS$)/.test(name);

/** Whether bash expands its value again, substitutions included. */
export const isExpandedAgain = (name: string): boolean => /^(PS[0-4]|ENV|PROMPT_COMMAND)$/.test(name);

/** Whether this data would run a command if bash took it for arithmetic or for a variable's name. */
export const holdsSubstitution = (text: string): boolean => /\$\(|`|\$$/.test(text) && /[[(`]|^\$$/.test(text);

/** The variable that `NAME`, `NAME=value` or `NAME[key]+=value` names. */
export function variableNamedBy({ text, computed }: Word): string {
  if (computed && (computed.count === 'any' || !/[=[]/.test(computed.prefix))) return ANY_VARIABLE;
  return /^[^=[+]*/.exec(computed?.prefix ?? text)?.[0] ?? '';
}

/** The variables that an arithmetic expression may assign. */
export function variablesAssignedIn(expression: string): string[] {
  return /=|\+\+|--/.test(expression) ? (expression.match(/[A-Za-z_]\w*/g) ?? []) : [];
}

const DECLARES = new Set(['export', 'declare', 'typeset', 'local', 'readonly']);
const NAMES_VARIABLES = new Set(['unset', 'read', 'mapfile', 'readarray', 'getopts']);

/** The variables that a builtin sets or unsets. */
export function variablesSetBy(program: string, args: readonly Word[]): string[] {
  if (program === 'let') return args.flatMap((arg) => variablesAssignedIn(arg.text));
  if (DECLARES.has(program)) {
    const refers = program !== 'export' && args.some((arg) => /^-[a-zA-Z]*n/.test(arg.text));
    return refers ? [ANY_VARIABLE] : args.map(variableNamedBy);
  }
  if (NAMES_VARIABLES.has(program)) return args.map((arg) => variableNamedBy(arg).replace(/^-[a-z]*a/, ''));
  if (program === 'wait') return args.some((arg) => /^-\w*p/.test(arg.text)) ? [ANY_VARIABLE] : [];
  const [first, second] = args;
  if (program !== 'printf' || !first) return [];
  if (first.computed) return first.computed.couldBeOption && second ? [ANY_VARIABLE] : [];
  if (first.text === '-v') return second ? [variableNamedBy(second)] : [];
  return first.text.startsWith('-v') ? [variableNamedBy(first).slice(2)] : [];
}

/** Whether a builtin takes an argument for arithmetic or for a variable's name, whose subscript is arithmetic. */
export function evaluatesArguments(program: string, args: readonly Word[]): boolean {
  if (program === 'test' || program === '[') return args.some((arg) => arg.computed !== null || arg.text === '-v');
  if (program === 'printf' || program === 'wait') return variablesSetBy(program, args).length > 0;
  if (program === 'read') return args.some((arg) => arg.computed !== null || arg.text.includes('['));
  return program === 'let' || program === 'unset' || DECLARES.has(program);
}

export const readsInput = (program: string): boolean => /^(read|mapfile|readarray)$/.test(program);

/** Whether a builtin that evaluates arguments may do so to a value from elsewhere, and not only to a name as it is written. */
export function evaluatesValues(program: string, args: readonly Word[]): boolean {
  if (program === 'test' || program === '[') {
    const mayBeV = ({ text, computed }: Word): boolean => computed?.couldBeOption ?? text === '-v';
    return args.some(
      (arg, at) =>
        arg.computed?.count === 'any' ||
        (mayBeV(arg) && !!(args[at + 1]?.computed ?? args[at + 1]?.text.includes('['))),
    );
  }
  if (program === 'let' || variablesSetBy(program, args).includes(ANY_VARIABLE)) return true;
  if (program === 'printf') return args.slice(0, 2).some(({ text }) => text.includes('['));
  return args.some(({ text }) => /^-[a-zA-Z]*[aAi]|^\w+\[/.test(text));
}
