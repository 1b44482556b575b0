/** Anything in an archive but a folder. */
export interface ArchiveEntry {
  path: string;
  executable: boolean;
  /** What reading it costs. */
  bytes: number;
  /** The content of a link is the path that it points to: from its own folder if symbolic, and from the top if hard. */
  link?: 'symbolic' | 'hard' | undefined;
  read(): Promise<Buffer>;
}
