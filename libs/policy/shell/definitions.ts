import { parse } from 'unbash';
import { Budget, OverBudget } from '../matching/budget.ts';
import { payForParsing } from './cost.ts';
import { analyseLine } from './line.ts';
import { definitionsOf, isCommand, withDefinitions, type Definition, type ShellState } from './state.ts';
import { holdsSubstitution, isLoader, steersBash } from './variables.ts';

const PARSING_BUDGET = 20_000_000;

function onlyDefines(name: string, text: string, budget: Budget): boolean {
  try {
    payForParsing(text, budget);
    const { commands, errors = [] } = parse(text);
    const [{ command, background } = {}, ...more] = commands;
    const isFunction = command?.type === 'Function' && command.name.text === name;
    return isFunction && !background && more.length === 0 && errors.length === 0;
  } catch (error) {
    if (error instanceof OverBudget || error instanceof RangeError) return false;
    throw error;
  }
}

/** Returns a test of whether evaluating a text defines the named function and runs nothing. Its total work is bounded. */
export function functionChecker(): (name: string, text: string) => boolean {
  const budget = new Budget(PARSING_BUDGET);
  return (name, text) => onlyDefines(name, text, budget);
}

/** The least of a shell's state for which a call gets the same decision. The log keeps it with every call. */
export function shellSeenBy({ command }: Record<string, unknown>, shell: ShellState): ShellState {
  const exported = Object.entries(typeof command === 'string' ? shell.variables : {}).filter(
    ([name, value]) => isLoader(name) || (value !== null && holdsSubstitution(value)),
  );
  const least = { cwd: shell.cwd, variables: Object.fromEntries(exported) };
  if (!shell.definitions || typeof command !== 'string') return least;
  const { calledDefinitions } = analyseLine(command, shell);
  const all = definitionsOf(shell);
  const risky = all.find((each) => !isCommand(each) && holdsSubstitution(each.text));
  const seen = all.flatMap((each): Definition | [] => {
    if (isCommand(each)) return calledDefinitions.has(each.name) ? { ...each, text: '' } : [];
    if (each === risky) return { ...each, text: '$()' };
    return steersBash(each.name) ? each : [];
  });
  return withDefinitions(least, seen);
}
