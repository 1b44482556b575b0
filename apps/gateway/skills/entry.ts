/** An entry of an archive, other than a folder. */
export interface ArchiveEntry {
  path: string;
  executable: boolean;
  /** The bytes that reading this entry counts against the size limit. */
  bytes: number;
  /** A link's content is its target's path: relative to its own folder if symbolic, and to the archive's root if hard. */
  link?: 'symbolic' | 'hard' | undefined;
  read(): Promise<Buffer>;
}
