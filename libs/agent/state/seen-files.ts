// The files that a session has read or written. The write tool checks these before it overwrites a file.
import type { SeenFile } from '#protocol';

/** A file that has dropped out counts as never read. */
const MAX_SEEN_FILES = 500;

export interface SeenFiles {
  /** The latest first. */
  seen: readonly SeenFile[];
  /** Whether another session has worked in the same workspace. */
  shared: boolean;
}

export const NO_FILES: SeenFiles = { seen: [], shared: false };

export function withSeen(files: SeenFiles, file: SeenFile | undefined): SeenFiles {
  if (!file) return files;
  return { ...files, seen: [file, ...files.seen.filter(({ key }) => key !== file.key)].slice(0, MAX_SEEN_FILES) };
}
