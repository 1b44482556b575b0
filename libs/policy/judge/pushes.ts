import { Budget, MATCHING_BUDGET, OverBudget } from '../matching/budget.ts';
import { loosePattern, matchLoosely } from '../rules/command-pattern.ts';
import type { CallPart } from '../rules/part.ts';
import type { Policies } from '../rules/policies.ts';
import { split } from '../rules/split.ts';
import { FRESH_SHELL, type ShellState } from '../shell/state.ts';
import { baseName } from '../shell/word.ts';
import { judge } from './judge.ts';
import type { Permission } from './verdict.ts';

const PUSH = loosePattern(['git', 'push']);

/** A `git push` in a shell line. */
export interface WrittenPush {
  /** The words after `git`. Null if one of them is known only when it runs. */
  args: string[] | null;
  /** The directory in which it runs, or null if that is unknown. */
  directory: string | null;
  /** Whether the line runs anything but `cd` before the push, or changes variables that affect git. */
  prepared: boolean;
}

/** Whether some push by this agent would ask or be denied. */
export function restrictsPush(policies: Policies, agentId: string, permission: Permission): boolean {
  const anyPush = { tool: 'bash', input: { command: 'git push $ANYTHING' }, agentId, shell: FRESH_SHELL };
  return judge(anyPush, policies, { permission, grants: [] }).decision !== 'allow';
}

const programOf = ({ command }: CallPart): string => baseName(command?.words[0]?.text ?? '');

/** The parts of a line that a rule on `git push` is sure to match. */
export function pushesIn(line: string, shell: ShellState): WrittenPush[] {
  if (!line.includes('push')) return [];
  const parts = split({ tool: 'bash', input: { command: line }, agentId: null, shell });
  const budget = new Budget(MATCHING_BUDGET);
  const firstAction = parts.findIndex((part) => programOf(part) !== 'cd' && !part.command?.seenThrough);
  try {
    return parts.flatMap((part, index): WrittenPush | [] => {
      if (!part.command || programOf(part) !== 'git') return [];
      const { words, directories, loaders } = part.command;
      const args = words.slice(1);
      if (matchLoosely(PUSH, args, budget) !== 'yes') return [];
      return {
        args: args.some(({ computed }) => computed) ? null : args.map(({ text }) => text),
        directory: directories.length === 1 ? (directories[0] ?? null) : null,
        prepared: index > firstAction || loaders.length > 0,
      };
    });
  } catch (error) {
    if (error instanceof OverBudget) return [];
    throw error;
  }
}
