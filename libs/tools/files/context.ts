import { createHash } from 'node:crypto';
import type { ToolResult } from '#agent';
import type { FileView } from '#protocol';
import type { MinimalToolContext, ToolContext } from '../base/tool.ts';
import type { MissingPath } from './suggestions.ts';

export interface FileContent {
  bytes: Buffer;
  /** False if the file is longer than what was asked for. */
  complete: boolean;
}

/** `overtaken` means that the file changed after it was loaded, and was left alone. A `ToolResult` is a failure. */
export type SaveResult = 'saved' | 'overtaken' | ToolResult;

/** On a device, a call's one file is resolved and judged before its tool runs. */
export interface DeviceContext extends MinimalToolContext {
  file: {
    view: FileView;
    load(maxBytes: number, firstLine: number): Promise<FileContent | MissingPath | ToolResult>;
    /** @param old What the first `maxBytes` of the file must be. Without it, the file must not exist. */
    save(bytes: Buffer, old: { bytes: Buffer; maxBytes: number } | undefined): Promise<SaveResult>;
  };
}

export type FileContext = ToolContext | DeviceContext;

/** A hash of a file's content or name. It is short because a session's state holds hundreds. */
export const digest = (data: Buffer | string): string => createHash('sha256').update(data).digest('hex').slice(0, 16);

/**
 * Which version of a file the session has seen, so that it cannot overwrite changes that it does not know of.
 * @param name Must be the same for every spelling of the file's path, and differ from that of any other file.
 */
export function viewOf({ files }: ToolContext, name: string): FileView {
  const key = digest(name);
  return { key, seen: files.seen.find((file) => file.key === key), shared: files.shared };
}
