/** A substitution whose end takes no search to find, such as `$(pwd)` or `${name}`. */
const PLAIN_OPENER = /[$<>]\((?![^)]{0,200}case)[\w ./%+=:,|-]{0,200}\)|\$\{[\w.:#%/ -]{0,200}\}/y;

/**
 * An upper estimate of the parser's work on `text`, in characters. It may scan to the end once for each open
 * substitution, and once over all waiting here-documents for each new one.
 */
export function parsingCost(text: string): number {
  let cost = text.length;
  let hereDocuments = 0;
  for (const { 0: opener, index } of text.matchAll(/[$<>](?:\\\n)*\(|\$\{|<</g)) {
    PLAIN_OPENER.lastIndex = index;
    if (opener === '<<') cost += ++hereDocuments / 4;
    else if (!PLAIN_OPENER.test(text)) cost += (text.length - index) / (opener === '${' ? 16 : 2);
  }
  return cost;
}
