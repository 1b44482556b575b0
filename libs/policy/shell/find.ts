import type { CommandLaunch, LaunchedCode } from './launch.ts';
import type { Word } from './word.ts';
import { filledIn } from './wrappers.ts';

const MAX_ACTIONS = 16;
const startsExpression = (word: Word | undefined): boolean => /^[-()!,;+]/.test(word?.text ?? '-');

/** Every `-exec` counts, even inside another, because the outer one may be an option's value or end at a computed word. */
export function launchOfFind(args: readonly Word[]): CommandLaunch {
  const [first, second] = args;
  const start = first && !first.computed && !startsExpression(first) && startsExpression(second) ? first.text : '';
  const runs: LaunchedCode[] = [];
  let actionEnd = 0;
  let open = false;
  for (const [at, { text, computed }] of args.entries()) {
    const mayBeAction = computed?.couldBeOption && computed.count === 'one' && !startsExpression(args[at + 1]);
    open ||= computed?.count === 'any' || (!!mayBeAction && at >= actionEnd);
    if (!/^-(exec|ok)(dir)?$/.test(text)) continue;
    if (runs.length === MAX_ACTIONS) return { runs, unreadable: 'it has too many actions' };
    const rest = args.slice(at + 1);
    const end = rest.findIndex(
      (word, index) => word.text === ';' || (word.text === '+' && rest[index - 1]?.text === '{}'),
    );
    const elsewhere = text.endsWith('dir');
    const words = (end < 0 ? rest : rest.slice(0, end)).map((word) =>
      filledIn(word, '{}', elsewhere ? './' : start, 'alike'),
    );
    runs.push({ kind: 'command', words, elsewhere });
    actionEnd = at + 1 + words.length;
  }
  return { runs, unreadable: open ? 'a computed word could add -exec' : undefined };
}
