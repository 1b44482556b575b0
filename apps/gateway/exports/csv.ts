import { elide } from '#protocol';

/** Without this mark, Excel reads the file in the system's code page. */
export const BYTE_ORDER_MARK = '\uFEFF';

/** Excel's limit for a cell, minus one character for the apostrophe. */
const MAX_CELL = 32_766;

/** Some spreadsheets find a formula behind blanks, invisible characters and quotes, or accept the full-width signs. */
const FORMULA = /^[\s\p{Cc}\p{Cf}"]*[=+\-@＝＋－＠]|^[\t\r\n]/u;
const NUMBER_OR_DATE = /^\s*([\d$€£(.][\d\s.,:/%)e+-]*|true|false)$/i;

/**
 * A leading apostrophe makes a spreadsheet read the cell as text. One that the value already starts with is doubled, so
 * a reader can always drop the first.
 */
function cell(value: string | number, advice: string): string {
  if (typeof value === 'number') return String(value);
  const text = elide(value, MAX_CELL, advice);
  const guarded = text.startsWith("'") || FORMULA.test(text) || NUMBER_OR_DATE.test(text.slice(0, 100));
  return `"${guarded ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

/** @param advice Where to find the whole of a value that is too long for a cell. */
export function csvRow(values: readonly (string | number)[], advice = ''): string {
  return `${values.map((value) => cell(value, advice)).join(',')}\r\n`;
}
