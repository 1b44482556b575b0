import { z } from 'zod';
import { defineTool } from './define.ts';
import { argument, optional, path } from './fields.ts';
import { resolvePath } from './files.ts';
import { search } from './search.ts';

const SEARCH = `
[[ -e $1 ]] || fail "$1 does not exist."
[[ -f $1 || -d $1 ]] || fail "$1 is neither a regular file nor a folder."
exec rg --no-config --hidden --no-require-git --glob='!.git/' --crlf --sort path --with-filename --line-number \\
  --max-columns 500 --max-columns-preview --regexp="$2" -- "$1"`;

export const grep = defineTool({
  name: 'grep',
  effect: 'reads',
  description:
    'Search the content of files with ripgrep, and get each matching line as path:number:text. Binary files and what ' +
    '.gitignore lists are skipped. For context lines or other options, run rg in bash.',
  properties: {
    pattern: { type: 'string', description: 'A regular expression. Begin it with (?i) to ignore case.' },
    path: { type: 'string', description: 'The file or folder to search. By default the working directory.' },
  },
  required: ['pattern'],
  input: z.object({ pattern: argument, path: optional(path) }),

  run(input, context) {
    const root = resolvePath(context, input.path);
    return search(context, { text: SEARCH, args: [root, input.pattern] }, `No matches in ${root}.`);
  },
});
