import { z } from 'zod';
import { defineTool, failure, success } from './define.ts';
import { FILE_PATH, path } from './fields.ts';
import { noticingOutputs, resolvePath, saveFile } from './files.ts';
import type { FileContext } from './tool.ts';

export const write = defineTool({
  name: 'write',
  effect: 'writes',
  description:
    'Create a file, with any missing folders, or replace all of an existing one. To change part of a file, use edit.',
  properties: { file_path: FILE_PATH, content: { type: 'string', description: 'The whole content of the file.' } },
  required: ['file_path', 'content'],
  input: z.object({ file_path: path, content: z.string() }),

  async run({ file_path, content }, context: FileContext) {
    if (file_path.endsWith('/')) return failure(`${file_path} names a folder. Add the name of the file.`);
    const file = resolvePath(context, file_path);
    const bytes = Buffer.from(content);
    return (
      (await saveFile(context, file, bytes)) ??
      noticingOutputs(context, success(`Wrote ${bytes.length} bytes to ${file}.`))
    );
  },
});
