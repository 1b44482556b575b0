import { posix } from 'node:path';
import { z } from 'zod';
import { shorten } from '#protocol';
import { defineTool, failure } from '../base/define.ts';
import { argument, count, flag, optional, path, unlisted } from '../base/fields.ts';
import { resolvePath } from './access.ts';
import { noIgnore, search } from './search.ts';

const SKIPPED_UNLESS_NAMED = ['.git', 'node_modules'];

// ripgrep lists links only if it follows them all, so it is told to skip each link that does not lead to a file. It
// still complains of those that loop or lead nowhere, which is no error here.
// A pattern overrides .gitignore, so the matches are compared with a second list, of all that is not ignored. comm puts
// a tab before those that are in both, and they then sort first, where a flood of the others cannot push them out.
const LIST = `
[[ -e $1 ]] || missing "$1"
[[ -d $1 ]] || fail "$1 is not a folder."
cd -P -- "$1" || fail "$1 cannot be entered."
export LC_ALL=C
pattern=$2 depth=$3 prune=(-false) skip=()
for name in "\${@:4}"; do prune+=(-o -name "$name"); skip+=("--glob=!$name/"); done
mapfile -d '' -O "\${#skip[@]}" skip < <(
  find . -mindepth 1 -maxdepth "$depth" \\( "\${prune[@]}" \\) -type d -prune -o -type l ! -xtype f -printf '%P\\0' 2>/dev/null |
    sed -z 's/[][*?{}\\\\ ]/\\\\&/g; s|^|--glob=!/|')
files() { rg --no-config --files --null --hidden --follow --max-depth "$depth" "$@" "\${skip[@]}" . | sort -z; }
list() { files --no-ignore "$pattern" | comm -z -2 - <(files --no-require-git 2>/dev/null) | sort -z; }
{ errors=$(list 2>&1 >&3 | sed -E '/^(rg: )?File system loop|os error (2|40)[)]$/d'); } 3>&1
[[ -z $errors ]] || fail "$errors"`;

const MAX_DEPTH = 1000;

const depthOf = (path: string): number => path.split('/').length;

/** Sorts shallow paths first, so that a result which is cut short is not all from one deep folder. */
const byDepth = (paths: string[]): string[] =>
  paths
    .map((path) => ({ path, depth: depthOf(path) }))
    .sort((a, b) => a.depth - b.depth)
    .map(({ path }) => path);

export const glob = defineTool({
  name: 'glob',
  effect: 'reads',
  concurrent: () => true,
  sandbox: 'brief',
  description:
    'List the files whose path matches a pattern. `*.ts` looks in one folder, `**/*.{ts,tsx}` in all below it too. ' +
    '.git and node_modules are skipped unless the pattern or the path names them, and ignored files unless no others match.',
  input: z.object({
    pattern: argument.describe('A glob pattern, relative to path.'),
    path: optional(path).describe('The folder to search. By default the working directory.'),
    ignore_case: unlisted(flag),
    no_ignore: noIgnore,
    head_limit: unlisted(count),
    offset: count.describe('How many results to skip.'),
  }),

  async run(input, context) {
    const root = resolvePath(context, input.path);
    const prefix = root === '/' ? root : `${root}/`;
    const pattern = input.pattern.startsWith(prefix) ? input.pattern.slice(prefix.length) : input.pattern;
    const segments = pattern.split('/').filter((segment) => segment !== '.');
    // The policy judges `path`, so the pattern may not lead out of it.
    if (pattern.startsWith('/') || segments.includes('..')) {
      return failure(`The pattern leads outside ${root}. Give the folder as path, and a pattern relative to it.`);
    }
    // The folders that the pattern begins with are entered like the path, even if they are links or ignored.
    const fixed = segments.findIndex((segment, index) => /[*?[{(\\]/.test(segment) || index === segments.length - 1);
    const folder = posix.join(root, ...segments.slice(0, fixed));
    const rest = segments.slice(fixed).join('/');
    const option = `--${input.ignore_case ? 'iglob' : 'glob'}=/${rest}`;
    const depth = rest.includes('**') ? MAX_DEPTH : depthOf(rest);
    const skipped = SKIPPED_UNLESS_NAMED.filter((name) => !segments.includes(name));

    return search(context, input, {
      text: LIST,
      args: [folder, option, String(depth), ...skipped],
      whole: true,
      nothingFound: `No files in ${root} match.`,
      read(output) {
        const records = output.split('\0').slice(0, -1);
        const after = (mark: string): string[] =>
          byDepth(records.flatMap((record) => (record.startsWith(mark) ? record.slice(mark.length) : [])));
        const [kept, ignored] = [after('\t./'), after('./')];
        const all = input.no_ignore || kept.length === 0 || ignored.length === 0;
        const lines = (all ? [...kept, ...ignored] : kept).map((path) => posix.join(folder, path));
        if (all) return { lines };
        const places = shorten([...new Set(ignored.map((path) => path.split('/')[0]))].join(', '), 100);
        return { lines, note: `Ignored files match too, in: ${places}. Set no_ignore to list them.` };
      },
    });
  },
});
