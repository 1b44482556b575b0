import { closest } from 'fastest-levenshtein';

export type DocumentPath = readonly (string | number)[];

/** Something wrong with a document, before its line is looked up. */
export interface DocumentIssue {
  at: DocumentPath;
  message: string;
}

/** The known name that takes the fewest edits to reach. */
export const nearest = (given: string, known: readonly string[]): string =>
  closest(given.slice(0, 40).toLowerCase(), known);
