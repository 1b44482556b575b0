// Which version of a file a session has seen, so that it cannot replace changes that it does not know of.
import { createHash } from 'node:crypto';
import type { FileView } from '#protocol';
import type { ToolContext } from '../base/tool.ts';

/** Short, since a session's state holds hundreds. It stands for a file's content, or for its name. */
export const digest = (data: Buffer | string): string => createHash('sha256').update(data).digest('hex').slice(0, 16);

/** @param name The same for every spelling of the file's path, and for no other file. */
export function viewOf({ files }: ToolContext, name: string): FileView {
  const key = digest(name);
  return { key, seen: files.seen.find((file) => file.key === key), shared: files.shared };
}
