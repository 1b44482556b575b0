import { z } from 'zod';
import { defineTool } from '../base/define.ts';
import { argument, count, flag, optional } from '../base/fields.ts';
import { resolvePath } from './access.ts';
import { NO_IGNORE, Search, search } from './search.ts';

const SEARCH = `
[[ -e $1 ]] || missing "$1"
[[ -f $1 || -d $1 ]] || fail "$1 is neither a regular file nor a folder."
target=$1
[[ -d $1 ]] && target=. && { cd -P -- "$1" || fail "$1 cannot be entered."; }
exec rg --no-config --hidden --no-require-git --crlf --sort path --with-filename --max-columns 500 \\
  --max-columns-preview "\${@:2}" --glob='!.git/' -- "$target"`;

const MODES = { content: false, files_with_matches: '--files-with-matches', count: '--count' } as const;

const Grep = Search.extend({
  glob: optional(z.union([argument, z.array(argument).max(50)])),
  type: optional(argument),
  output_mode: optional(z.enum(['content', 'files_with_matches', 'count'])),
  context: count,
  before: count,
  after: count,
  line_numbers: flag,
  only_matching: flag,
  multiline: flag,
  fixed_strings: flag,
  exclude_pattern: optional(argument),
  max_matches_per_file: count,
});
type Grep = z.infer<typeof Grep>;

function patternOptions({ pattern, exclude_pattern, fixed_strings }: Grep): (string | false | undefined)[] {
  if (exclude_pattern === undefined) return [fixed_strings && '--fixed-strings', `--regexp=${pattern}`];
  const wanted = fixed_strings ? pattern.replaceAll(/[!-/:-@[-^`{-~]/g, String.raw`\$&`) : pattern;
  return ['--pcre2', String.raw`--regexp=^(?!.*(?:${exclude_pattern})).*?\K(?:${wanted})`];
}

function optionsOf(input: Grep): string[] {
  const { context, before = context, after = context } = input;
  return [
    ...patternOptions(input),
    ...[input.glob ?? []].flat().map((glob) => `--glob=${glob.replace(/^(!?)\.\//, '$1/')}`),
    input.type && `--type=${input.type}`,
    MODES[input.output_mode ?? 'content'],
    before && `--before-context=${before}`,
    after && `--after-context=${after}`,
    input.line_numbers !== false && '--line-number',
    input.ignore_case && '--ignore-case',
    input.no_ignore && '--no-ignore',
    input.only_matching && '--only-matching',
    ...(input.multiline ? ['--multiline', '--multiline-dotall'] : []),
    input.max_matches_per_file && `--max-count=${input.max_matches_per_file}`,
  ].filter((option) => typeof option === 'string');
}

export const grep = defineTool({
  name: 'grep',
  effect: 'reads',
  description:
    'Search the content of files with ripgrep, and get each matching line as path:number:text. Binary files and what ' +
    '.gitignore lists are skipped. For other options, run rg in bash.',
  properties: {
    pattern: { type: 'string', description: 'A regular expression. Begin it with (?i) to ignore case.' },
    path: { type: 'string', description: 'The file or folder to search. By default the working directory.' },
    glob: { type: 'string', description: 'Only files that match, such as *.ts or src/**.' },
    output_mode: { type: 'string', enum: Object.keys(MODES) },
    context: { type: 'integer', description: 'Lines to show around each match.' },
    no_ignore: NO_IGNORE,
    offset: { type: 'integer', description: 'How many lines of the result to skip.' },
  },
  required: ['pattern'],
  input: Grep,

  run(input, context) {
    const root = resolvePath(context, input.path);
    const prefix = root === '/' ? root : `${root}/`;
    return search(context, input, {
      text: SEARCH,
      args: [root, ...optionsOf(input)],
      nothingFound: `No matches in ${root}.`,
      // ripgrep anchors a glob at its working directory, so it runs in the folder and prints paths from there.
      read: (output) => ({
        lines: output
          .split(/\r?\n/)
          .slice(0, -1)
          .map((line) => (line.startsWith('./') ? prefix + line.slice(2) : line)),
      }),
    });
  },
});
