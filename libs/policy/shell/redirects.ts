import type { Redirect, Redirection } from 'unbash';
import { literal, readWord, shapeOf, type Word } from './word.ts';

const NOT_A_FILE = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/[012])$/;

/** What a redirect does to the file that it names: nothing, if it names a descriptor, a pipe or /dev/null. */
export function accessesOf({ operator, target }: Redirect, word: Word): ('read' | 'write')[] {
  if (target?.parts?.length === 1 && target.parts[0]?.type === 'ProcessSubstitution') return [];
  if (!word.computed && NOT_A_FILE.test(word.text)) return [];
  if (operator === '<&' || (operator === '>&' && /^(\d+-?|-)$/.test(word.text))) return [];
  if (operator === '<>') return ['read', 'write'];
  return operator === '<' ? ['read'] : ['write'];
}

export function feedsInput({ descriptor, operator }: Redirection): boolean {
  return descriptor ? descriptor.type === 'FileDescriptor' && descriptor.value === 0 : operator.startsWith('<');
}

/** The text that a command's own here-document or here-string gives it. */
export function inputOf(redirects: readonly Redirection[]): Word | undefined {
  const last = redirects.findLast(feedsInput);
  if (last?.type === 'HereString') return last.target && readWord(last.target);
  if (last?.type !== 'HereDoc') return undefined;
  const { text, parts = [] } = last.body;
  if (parts.some((part) => part.type !== 'Literal')) return { source: text, text, computed: shapeOf('', '', 'one') };
  const body = last.delimiter?.quoted
    ? text
    : text.replaceAll(/\\([$`\\\n])/g, (_, character: string) => (character === '\n' ? '' : character));
  return literal(last.operator === '<<-' ? body.replaceAll(/^\t+/gm, '') : body);
}
