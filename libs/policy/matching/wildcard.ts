import type { Budget } from './budget.ts';

/** Only the last star is ever retried, so the work is at most the product of the two lengths. */
export function matchesSequence(
  pattern: ArrayLike<string>,
  items: ArrayLike<string>,
  star: string,
  fits: (piece: string, item: string) => boolean,
  budget?: Budget,
): boolean {
  let at = 0;
  let lastStar = -1;
  let retryFrom = 0;
  for (let index = 0; index < items.length;) {
    budget?.spend(1);
    const piece = pattern[at];
    if (piece === star) {
      lastStar = at++;
      retryFrom = index;
    } else if (piece !== undefined && fits(piece, items[index] ?? '')) {
      at++;
      index++;
    } else if (lastStar >= 0) {
      at = lastStar + 1;
      index = ++retryFrom;
    } else return false;
  }
  budget?.spend(pattern.length - at);
  while (pattern[at] === star) at++;
  return at === pattern.length;
}

const fitsCharacter = (piece: string, character: string): boolean => piece === character || piece === '?';

/** `*` stands for any text and `?` for one character. */
export function matchesWildcard(pattern: string, text: string, budget?: Budget): boolean {
  return pattern === '*' || matchesSequence(pattern, text, '*', fitsCharacter, budget);
}
