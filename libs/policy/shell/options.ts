import { literal, type Word } from './word.ts';

/** A program's options. A trailing `:` takes a value, and `?` takes one only if it is attached. */
export type OptionTable = readonly string[];

export interface ReadOptions {
  /** Each option has the first name in its entry of the table. */
  options: { name: string; value: Word | undefined; rest: readonly Word[] }[];
  operands: readonly Word[];
  /** False if an unknown option or a computed word leaves open where the operands start. */
  certain: boolean;
}

/** Entries such as `s|signal:`. */
export const optionTable = (entries: string): OptionTable => entries.split(' ');

function lookUp(table: OptionTable, given: string, long: boolean): string | undefined {
  const namesOf = (entry: string): string[] => entry.replace(/[:?]$/, '').split('|');
  const find = (fits: (name: string) => boolean): string | undefined =>
    table.find((entry) => namesOf(entry).some((name) => name.length > 1 === long && fits(name)));
  return find((name) => name === given) ?? (long ? find((name) => name.startsWith(given)) : undefined);
}

const MAX_OPTIONS = 64;

/** Reads leading options as getopt_long does: `-ab`, `-n5`, `--sig=KILL`, `--`. */
export function readOptions(table: OptionTable, args: readonly Word[]): ReadOptions {
  const options: ReadOptions['options'] = [];
  let certain = true;
  let at = 0;
  for (let word = args[at]; word && !word.computed && /^-./s.test(word.text); word = args[at]) {
    at++;
    if (word.text === '--') break;
    const long = word.text.startsWith('--');
    for (let rest = word.text.slice(long ? 2 : 1); rest !== '';) {
      const given = long ? rest.replace(/=.*/s, '') : rest.charAt(0);
      const entry = lookUp(table, given, long);
      if (!entry || options.length === MAX_OPTIONS) return { options, operands: args.slice(at), certain: false };
      rest = rest.slice(given.length);
      let value: Word | undefined;
      if (rest !== '' && (long || /[:?]$/.test(entry))) {
        value = literal(long ? rest.slice(1) : rest);
        rest = '';
      } else if (entry.endsWith(':')) value = args[at++];
      if (value?.computed && value.computed.count !== 'one') certain = false;
      options.push({ name: entry.replace(/[|:?].*/, ''), value, rest: args.slice(at) });
    }
  }
  return { options, operands: args.slice(at), certain };
}
