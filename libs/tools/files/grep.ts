import { z } from 'zod';
import { defineTool } from '../base/define.ts';
import { argument, count, flag, optional, path, unlisted } from '../base/fields.ts';
import { resolvePath } from './access.ts';
import { noIgnore, search } from './search.ts';

const SEARCH = `
[[ -e $1 ]] || missing "$1"
[[ -f $1 || -d $1 ]] || fail "$1 is neither a regular file nor a folder."
target=$1
[[ -d $1 ]] && target=. && { cd -P -- "$1" || fail "$1 cannot be entered."; }
exec rg --no-config --hidden --no-require-git --crlf --sort path --with-filename --max-columns 500 \\
  --max-columns-preview "\${@:2}" --glob='!.git/' -- "$target"`;

const MODES = { content: false, files_with_matches: '--files-with-matches', count: '--count' } as const;

const GrepInput = z.object({
  pattern: argument.describe('A regular expression. Begin it with (?i) to ignore case.'),
  path: optional(path).describe('The file or folder to search. By default the working directory.'),
  glob: optional(z.union([argument, z.array(argument).max(50)])).describe(
    'Only files that match, such as *.ts or src/**.',
  ),
  output_mode: optional(z.enum(['content', 'files_with_matches', 'count'])),
  context: count.describe('Lines to show around each match.'),
  no_ignore: noIgnore,
  offset: count.describe('How many lines of the result to skip.'),
  ignore_case: unlisted(flag),
  head_limit: unlisted(count),
  type: unlisted(optional(argument)),
  before: unlisted(count),
  after: unlisted(count),
  line_numbers: unlisted(flag),
  only_matching: unlisted(flag),
  multiline: unlisted(flag),
  fixed_strings: unlisted(flag),
  exclude_pattern: unlisted(optional(argument)),
  max_matches_per_file: unlisted(count),
});
type GrepInput = z.infer<typeof GrepInput>;

function patternOptions({ pattern, exclude_pattern, fixed_strings }: GrepInput): (string | false | undefined)[] {
  if (exclude_pattern === undefined) return [fixed_strings && '--fixed-strings', `--regexp=${pattern}`];
  const wanted = fixed_strings ? pattern.replaceAll(/[!-/:-@[-^`{-~]/g, String.raw`\$&`) : pattern;
  return ['--pcre2', String.raw`--regexp=^(?!.*(?:${exclude_pattern})).*?\K(?:${wanted})`];
}

function optionsOf(input: GrepInput): string[] {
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
  concurrent: () => true,
  sandbox: 'brief',
  description:
    'Search the content of files with ripgrep, and get each matching line as path:number:text. Binary files and what ' +
    '.gitignore lists are skipped. For other options, run rg in bash.',
  input: GrepInput,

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
