import { elide } from '#protocol';

/** Without it Excel reads the file in the system's code page. */
export const BYTE_ORDER_MARK = '\uFEFF';

/** Excel's limit, less room for the apostrophe. */
const MAX_CELL = 32_766;

/** Some spreadsheets look past blanks, invisible characters and quotes, and some take the full-width signs too. */
const FORMULA = /^[\s\p{Cc}\p{Cf}"]*[=+\-@＝＋－＠]|^[\t\r\n]/u;
const NUMBER_OR_DATE = /^\s*([\d$€£(.][\d\s.,:/%)e+-]*|true|false)$/i;

/** An apostrophe in front makes a cell text. One that was there already is doubled, so dropping the first always undoes it. */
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
