import { z } from 'zod';
import { defineTool, failure, success } from '../base/define.ts';
import { count, filePath, flag, unlisted } from '../base/fields.ts';
import { changeFile, MAX_FILE_BYTES, MB, resolvePath, versionOf } from './access.ts';
import type { FileContext } from './context.ts';
import { decode } from './encoding.ts';
import { replace } from './replace.ts';
import { suggestMatch, notFound } from './suggestions.ts';

const REFUSALS = {
  ambiguous: 'old_string occurs more than once. Add surrounding lines to make it unique, or set replace_all.',
  too_long: `edit handles up to ${MAX_FILE_BYTES / MB} MB, before and after. Use a program such as sed in bash.`,
  binary: 'it is binary.',
  undecodable:
    'it is not valid UTF-8, so saving it would damage other text. Convert it with iconv, or use sed in bash.',
  same: 'old_string and new_string are the same.',
};

export const edit = defineTool({
  name: 'edit',
  effect: 'writes',
  sandbox: 'brief',
  description:
    'Replace exact text in a file. old_string must occur exactly once, unless replace_all is set. ' +
    "Write line breaks as \\n: the file's own line endings and encoding are kept.",
  input: z.object({
    file_path: filePath,
    old_string: z
      .string()
      .min(1, 'must not be empty; to create a file, use write')
      .describe('The text to replace, with its indentation and without line numbers.'),
    new_string: z.string().describe('The text to put in its place.'),
    replace_all: flag.describe('Replace every occurrence.'),
    expected_replacements: unlisted(count),
  }),

  async run({ file_path, old_string, new_string, replace_all, expected_replacements }, context: FileContext) {
    const file = resolvePath(context, file_path);
    const refuse = (reason: string) => failure(`${file} was not changed: ${reason}`);
    if (old_string === new_string) return refuse(REFUSALS.same);
    const all = replace_all || (expected_replacements ?? 1) > 1;

    // An edit applies to the file as it is now, so it loses nobody's change, and needs no fresh read.
    return changeFile(context, file, (opened) => {
      if ('names' in opened) return failure(notFound(file, opened));
      if (!opened.complete) return refuse(REFUSALS.too_long);
      const decoded = decode(opened.bytes);
      if (!decoded) return refuse(REFUSALS.binary);
      if (!decoded.valid) return refuse(REFUSALS.undecodable);

      const { seen } = opened.view;
      const current = seen?.version === versionOf(opened.bytes);
      const staleNote = seen && !current ? ' The file has changed since you last read or wrote it.' : '';
      const edited = replace(decoded.text, old_string.toWellFormed(), new_string, all, MAX_FILE_BYTES);
      if (edited.kind === 'absent')
        return refuse(`old_string was not found.${staleNote} ${suggestMatch(decoded.text, old_string)}`);
      if (edited.kind !== 'replaced') return refuse(REFUSALS[edited.kind]);
      const places = edited.count === 1 ? '1 place' : `${edited.count} places`;
      if (expected_replacements && edited.count !== expected_replacements)
        return refuse(`old_string is in ${places}, and expected_replacements is ${expected_replacements}.`);

      const bytes = decoded.encode(edited.text);
      const fileSeen = seen && current ? { ...seen, version: versionOf(bytes) } : undefined;
      return {
        bytes,
        result: { ...success(`Edited ${places} in ${file}.${staleNote}`), ...(fileSeen && { fileSeen }) },
      };
    });
  },
});
