import { statfs } from 'node:fs/promises';
import { WRITABLE } from './folders.ts';

/** The least that a file counts for, so that empty ones cannot use up the file system's inodes. */
const FILE_KB = 4;
const STALE_MS = 30_000;
const STALE_PER_WORK = 100;
const REST_PER_WORK = 9;
const NOTICEABLE_KB = 1024;

/**
 * Prints the kilobytes that the session holds, deleted files that it keeps open among them. It runs in the holder's
 * namespaces, where no mode hides a folder from it.
 */
export const MEASURE_DISK = `format='%D %i %n %k\\n'
{
  find ${Object.keys(WRITABLE)
    .map((name) => `/session/${name}`)
    .join(' ')} -printf "$format"
  find -L /proc/[0-9]*/fd -maxdepth 1 -type f -links 0 -printf "$format"
} 2>/dev/null | perl -ane '
  $disk //= $F[0];
  next if $F[2] == 0 && $F[0] != $disk || $F[2] != 1 && $seen{$F[1]}++;
  $total += $F[3] > ${FILE_KB} ? $F[3] : ${FILE_KB};
  END { print $total }'`;

/**
 * How much disk a session uses. Ordinary file systems have no quota for a folder, and walking one is dear. So it is walked
 * only when the whole file system has grown by enough for the limit to have been passed, and otherwise now and then.
 */
export class DiskGauge {
  readonly #path: string;
  readonly #measure: () => Promise<number | undefined>;
  #usedKb: number | undefined;
  #measuredAt = performance.now();
  #tookMs = 0;
  #fileSystemKb: number | undefined;
  #grownKb = 0;
  /** While it is over the limit: how far it may grow unpunished, since tidying up makes lock files and the like. */
  #toleratedKb: number | undefined;

  /** @param measure Resolves with undefined if the sandbox has ended. */
  constructor(path: string, isNew: boolean, measure: () => Promise<number | undefined>) {
    this.#path = path;
    this.#measure = measure;
    this.#usedKb = isNew ? 0 : undefined;
  }

  get isKnown(): boolean {
    return this.#usedKb !== undefined;
  }

  isOver(limitMb: number): boolean {
    return (this.#usedKb ?? 0) > limitMb * 1024;
  }

  /** Ignores what others wrote while no command of the session ran. */
  async resume(): Promise<void> {
    this.#fileSystemKb = await this.#readFileSystem();
  }

  /**
   * Whether the session has grown, and is past the limit.
   * @param patient Puts off a walk that would follow hard on the last, or after next to no growth.
   */
  async grewPast(limitMb: number, patient: boolean): Promise<boolean> {
    const now = await this.#readFileSystem();
    this.#grownKb += Math.max(0, now - (this.#fileSystemKb ?? now));
    this.#fileSystemKb = now;

    const before = this.#usedKb;
    const began = performance.now();
    const age = began - this.#measuredAt;
    const mayBeOver = (before ?? Infinity) + this.#grownKb > limitMb * 1024;
    const isWorthIt = !patient || (this.#grownKb > NOTICEABLE_KB && age > this.#tookMs * REST_PER_WORK);
    // What others delete can hide the session's growth.
    const isStale = age > Math.max(STALE_MS, this.#tookMs * STALE_PER_WORK);
    if (!isStale && !(mayBeOver && isWorthIt)) return false;

    const used = await this.#measure();
    if (used === undefined) return false;
    this.#usedKb = used;
    this.#grownKb = 0;
    this.#measuredAt = performance.now();
    this.#tookMs = this.#measuredAt - began;
    const isOver = this.isOver(limitMb);
    const grewPast = isOver && used > (this.#toleratedKb ?? before ?? Infinity);
    const tolerated = Math.min(used + NOTICEABLE_KB, grewPast ? Infinity : (this.#toleratedKb ?? Infinity));
    this.#toleratedKb = isOver ? tolerated : undefined;
    return grewPast;
  }

  async #readFileSystem(): Promise<number> {
    const { blocks, bfree, bsize, files, ffree } = await statfs(this.#path);
    return ((blocks - bfree) * bsize) / 1024 + (files - ffree) * FILE_KB;
  }
}
