import { z } from 'zod';
import { defineTool, failure, success } from './define.ts';
import { decode } from './encoding.ts';
import { FILE_PATH, optional, path, quotable } from './fields.ts';
import { loadFile, MB, noticingOutputs, resolvePath, saveFile } from './files.ts';
import { replace } from './replace.ts';
import type { FileContext } from './tool.ts';

const MAX_BYTES = 8 * MB;

const REFUSALS = {
  absent: 'old_string was not found. Read the file, and copy the text with its spaces but without the line numbers.',
  ambiguous: 'old_string occurs more than once. Add surrounding lines to make it unique, or set replace_all.',
  too_long: `edit handles up to ${MAX_BYTES / MB} MB, before and after. Use a program such as sed in bash.`,
  binary: 'it is binary.',
  undecodable:
    'it is not valid UTF-8, so saving it would damage other text. Convert it with iconv, or use sed in bash.',
  same: 'old_string and new_string are the same.',
};

export const edit = defineTool({
  name: 'edit',
  effect: 'writes',
  description:
    'Replace exact text in a file. old_string must occur exactly once, unless replace_all is set. ' +
    "Write line breaks as \\n: the file's own line endings and encoding are kept.",
  properties: {
    file_path: FILE_PATH,
    old_string: { type: 'string', description: 'The text to replace, with its indentation and without line numbers.' },
    new_string: { type: 'string', description: 'The text to put in its place.' },
    replace_all: { type: 'boolean', description: 'Replace every occurrence.' },
  },
  required: ['file_path', 'old_string', 'new_string'],
  input: z.object({
    file_path: path,
    old_string: z.string().min(1, 'must not be empty; to create a file, use write'),
    new_string: z.string(),
    replace_all: optional(quotable(z.boolean())),
  }),

  async run({ file_path, old_string, new_string, replace_all = false }, context: FileContext) {
    const file = resolvePath(context, file_path);
    const refuse = (reason: keyof typeof REFUSALS) => failure(`${file} was not changed: ${REFUSALS[reason]}`);
    if (old_string === new_string) return refuse('same');

    const loaded = await loadFile(context, file, MAX_BYTES);
    if ('parts' in loaded) return loaded;
    if (!loaded.complete) return refuse('too_long');
    const decoded = decode(loaded.bytes);
    if (!decoded) return refuse('binary');
    if (!decoded.encode) return refuse('undecodable');

    const edited = replace(decoded.text, old_string.toWellFormed(), new_string, replace_all, MAX_BYTES);
    if (edited.kind !== 'replaced') return refuse(edited.kind);
    const places = edited.count === 1 ? '1 place' : `${edited.count} places`;
    const problem = await saveFile(context, file, decoded.encode(edited.text));
    return problem ?? noticingOutputs(context, success(`Edited ${places} in ${file}.`));
  },
});
