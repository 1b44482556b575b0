import { forEachChild, parse, type SyntaxNode } from 'unbash';
import type { Budget } from '../matching/budget.ts';

/** A substitution whose end takes no search to find, such as `$(pwd)`, `$(dirname "$file")` or `${name}`. */
const PLAIN_OPENER =
  /[$<>]\((?![^)]{0,200}case)(?=[^)]{0,200}\))(?:[\w ./%+=:,|-]|\$\w|"[\w ./%+=:,$-]*"|'[\w ./%+=:,$-]*')*\)|\$\{[\w.:#%/ -]{0,200}\}/y;

/** Parsing code takes this many times as long as skipping text. */
const COST_OF_CODE = 20;

/**
 * An upper estimate of the parser's work on `text`, in characters. It may scan to the end once for each open
 * substitution, and once over all waiting here-documents for each new one.
 */
export function parsingCost(text: string): number {
  let cost = text.length;
  let hereDocuments = 0;
  for (const { 0: opener, index } of text.matchAll(/[$<>](?:\\\n)*\(|\$[{[]|<</g)) {
    PLAIN_OPENER.lastIndex = index;
    if (opener === '<<') cost += ++hereDocuments / 4;
    else if (!PLAIN_OPENER.test(text)) cost += (text.length - index) / (opener.endsWith('(') ? 2 : 16);
  }
  return cost;
}

/** Blanks what look like the bodies of here-documents. Also returns a key for each body, and the estimated cost. */
function withoutDocuments(text: string): { blanked: string; bodies: Set<string>; cost: number } {
  const opener = /<<[ \t]*(['"]?)([\w.]{1,64})\1[^\n]{0,500}\n/g;
  const bodies = new Set<string>();
  const lines = `${text}\n`;
  let blanked = '';
  let cost = text.length * COST_OF_CODE;
  for (let match = opener.exec(text); match; match = opener.exec(text)) {
    const start = opener.lastIndex;
    const end = lines.indexOf(`\n${match[2]}\n`, start - 1) + 1;
    if (end === 0) break;
    if (end === start) continue;
    const [body, quoted] = [text.slice(start, end), match[1] !== ''];
    blanked += `${text.slice(blanked.length, start)}${' '.repeat(body.length - 1)}\n`;
    bodies.add(`${start} ${end} ${quoted}`);
    cost -= body.length * COST_OF_CODE;
    if (!quoted) cost += parsingCost(body) + (body.match(/[$`\\]/g)?.length ?? 0) * 2 * COST_OF_CODE;
    opener.lastIndex = end;
  }
  blanked += text.slice(blanked.length);
  return { blanked, bodies, cost: cost + parsingCost(blanked) };
}

/**
 * Charges the budget for parsing `text`. Here-documents cost less, since they are mostly data. Only the parser can tell
 * what really is one, so it first parses the line with the suspected bodies blanked, and a wrong guess costs in full.
 */
export function payForParsing(text: string, budget: Budget): void {
  const { blanked, bodies, cost } = withoutDocuments(text);
  budget.spend(cost);
  if (bodies.size === 0) return;
  const confirm = (node: SyntaxNode): void => {
    if (node.type === 'HereDoc') bodies.delete(`${node.body.pos} ${node.body.end} ${node.delimiter?.quoted}`);
    else if (node.type !== 'Word') forEachChild(node, confirm);
  };
  confirm(parse(blanked));
  if (bodies.size > 0) budget.spend(parsingCost(text) + text.length * COST_OF_CODE);
}
