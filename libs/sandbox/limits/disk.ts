import { readdir, stat, statfs } from 'node:fs/promises';
import { onHost } from '../base/host-command.ts';
import { WRITABLE, type SessionFolders } from '../files/folders.ts';
import { recentCensus } from './census.ts';

/** The least that a file counts for, so that empty ones cannot use up the file system's inodes. */
const FILE_KB = 4;
const STALE_MS = 30_000;
const STALE_PER_WORK = 100;
const REST_PER_WORK = 9;
const NOTICEABLE_KB = 1024;

// In a user namespace, the owner of a folder can enter it whatever its mode.
const WALK = String.raw`
walk="find"
[ "$(id -u)" = 0 ] || ! unshare -r true 2>/dev/null || walk="unshare -r find"
$walk "$@" -printf '%i %n %k\n' 2>/dev/null |
  awk '$2 == 1 || !seen[$1]++ { total += $3 > ${FILE_KB} ? $3 : ${FILE_KB} } END { printf "%.0f", total }'`;

/** The kilobytes of the files that these processes keep open, although they are deleted. */
async function heldOpenKb(pids: Iterable<number>, device: number): Promise<number> {
  const sizes = new Map<number, number>();
  for (const pid of pids) {
    // A process may end, or close a file, at any time.
    for (const name of await readdir(`/proc/${pid}/fd`).catch(() => [])) {
      const file = await stat(`/proc/${pid}/fd/${name}`).catch(() => undefined);
      if (file?.isFile() && file.nlink === 0 && file.dev === device) sizes.set(file.ino, file.blocks / 2);
    }
  }
  return [...sizes.values()].reduce((total, size) => total + size, 0);
}

/** The kilobytes that a session holds. It is measured from outside, where the session cannot hide any. */
export async function measureDisk(folders: SessionFolders, pid: number): Promise<number> {
  const paths = [...Object.keys(WRITABLE).map((name) => folders.writable(name)), folders.system];
  const [walked, census, { dev }] = await Promise.all([onHost(WALK, paths), recentCensus(), stat(folders.tenant)]);
  return Number(walked) + (await heldOpenKb(census.family(pid), dev));
}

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
