import { z } from 'zod';
import { defineTool, failure } from './define.ts';
import { argument, optional, path } from './fields.ts';
import { resolvePath } from './files.ts';
import { search } from './search.ts';

const SKIPPED_UNLESS_NAMED = ['.git', 'node_modules'];

// ripgrep anchors a pattern at its working directory, as the kernel spells it.
const LIST = `
[[ -d $1 ]] || fail "$1 is not a folder."
cd -P -- "$1" || fail "$1 cannot be entered."
exec rg --no-config --files --hidden --no-ignore --sort path "\${@:2}" -- "$PWD"`;

export const glob = defineTool({
  name: 'glob',
  effect: 'reads',
  description:
    'List the files whose path matches a pattern, in order. `*.ts` looks in one folder, `**/*.{ts,tsx}` in all below it ' +
    'too. .git and node_modules are skipped unless the pattern or the path names them.',
  properties: {
    pattern: { type: 'string', description: 'A glob pattern, relative to path.' },
    path: { type: 'string', description: 'The folder to search. By default the working directory.' },
  },
  required: ['pattern'],
  input: z.object({ pattern: argument, path: optional(path) }),

  async run(input, context) {
    const root = resolvePath(context, input.path);
    const prefix = root === '/' ? root : `${root}/`;
    const pattern = input.pattern.startsWith(prefix) ? input.pattern.slice(prefix.length) : input.pattern;
    const segments = pattern.split('/').filter((segment) => segment !== '.');
    // The policy judges `path`, so the pattern may not lead out of it.
    if (pattern.startsWith('/') || segments.includes('..')) {
      return failure(`The pattern leads outside ${root}. Give the folder as path, and a pattern relative to it.`);
    }
    const skipped = SKIPPED_UNLESS_NAMED.filter((name) => !segments.includes(name));
    const globs = [`/${segments.join('/')}`, ...skipped.map((name) => `!${name}/`)];
    const args = [root, ...globs.map((text) => `--glob=${text}`)];
    return search(context, { text: LIST, args }, `No files in ${root} match.`);
  },
});
