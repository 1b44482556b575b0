import { z } from 'zod';
import type { ToolResult } from '#agent';
import type { FileView } from '#protocol';
import { defineTool, failure, success } from '../base/define.ts';
import { filePath } from '../base/fields.ts';
import { changeFile, MAX_FILE_BYTES, MB, resolvePath, versionOf } from './access.ts';
import type { FileContext } from './context.ts';
import { decode } from './encoding.ts';
import { keepFormat } from './keep-format.ts';

const ADVICE = 'Read it, and then write it with what should stay. Or use edit, which keeps the rest.';

/** Refuses a write that would overwrite content that the session has not seen. */
function lostUpdate(file: string, old: Buffer, { key, seen, shared }: FileView): ToolResult | undefined {
  if (old.length === 0 || seen?.version === versionOf(old)) return undefined;
  if (!seen) {
    const cause = 'it exists, you have not read it, and others work in this folder too, so it may hold their work';
    return shared ? failure(`${file} was not changed: ${cause}. ${ADVICE}`) : undefined;
  }
  const by = shared ? 'a command, a job or someone else who works here' : 'a command or a job';
  return {
    ...failure(`${file} was not changed: ${by} has changed it since you last read or wrote it. ${ADVICE}`),
    fileSeen: { ...seen, key, version: null },
  };
}

export const write = defineTool({
  name: 'write',
  effect: 'writes',
  sandbox: 'brief',
  description:
    'Create a file, with any missing folders, or replace all of one that you have read, keeping its line endings and ' +
    'encoding. To change part of a file, use edit.',
  input: z.object({ file_path: filePath, content: z.string().describe('The whole content of the file.') }),

  async run({ file_path, content }, context: FileContext) {
    if (file_path.endsWith('/')) return failure(`${file_path} names a folder. Add the name of the file.`);
    const file = resolvePath(context, file_path);
    return changeFile(context, file, (opened) => {
      const { key, seen } = opened.view;
      const old = 'bytes' in opened ? opened : undefined;
      const decoded = old && decode(old.bytes);
      const wasRead = !!old && !!seen?.read;
      const { bytes, kept } = decoded
        ? keepFormat(decoded, content, wasRead)
        : { bytes: Buffer.from(content), kept: [] };

      if (old && !old.complete && seen) {
        return failure(
          `${file} was not changed: it is over ${MAX_FILE_BYTES / MB} MB, too large to tell whether it has changed since ` +
            'you saw it. To replace it, delete it first.',
        );
      }
      const refusal = old && !old.bytes.equals(bytes) && lostUpdate(file, old.bytes, opened.view);
      if (refusal) return refusal;
      if (old?.complete && decoded?.valid === false && /\P{ASCII}/u.test(content)) {
        return failure(
          `${file} was not changed: it is not valid ${decoded.encoding.toUpperCase()}, so its encoding cannot be kept. ` +
            'Convert it with iconv and read it again, or delete it first.',
        );
      }
      const note =
        kept.length > 0 ? ` Kept from the old file: its ${kept.join(', ')}. To be rid of that, delete it first.` : '';
      const fileSeen = { key, version: versionOf(bytes), read: wasRead };
      return { bytes, result: { ...success(`Wrote ${bytes.length} bytes to ${file}.${note}`), fileSeen } };
    });
  },
});
