// A session can put a link anywhere in its folders, at any moment. So each name is resolved against the open folder
// above it, and no link is ever followed.
import fs from 'node:fs';
import { hasCode } from './folders.ts';
import { PLACED } from '../base/sandbox.ts';

const OPEN_FOLDER = fs.constants.O_DIRECTORY | fs.constants.O_NOFOLLOW;
/** The ways in which a session can have spoilt a path. */
const SPOILT = ['ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES', 'EEXIST', 'ENOTEMPTY', 'EBUSY'];

const found = (path: string): fs.Stats | undefined => fs.lstatSync(path, { throwIfNoEntry: false });
const isOurLink = (path: string): boolean =>
  found(path)?.isSymbolicLink() === true && fs.readlinkSync(path).startsWith(`${PLACED}/`);

/** A folder that a sandbox can write, in which the runner makes the places for mounts. Each method returns false if it could not. */
export class MountPoints {
  /** @param uid Owns what is made, if the runner can give things away. */
  constructor(
    private readonly root: string,
    private readonly uid: number | undefined,
  ) {}

  /** @param overLink Whether to replace what `link` has made. */
  make(path: string, isFolder: boolean, overLink = true): boolean {
    return this.#at(path, true, (entry) => {
      if (overLink && isOurLink(entry)) fs.unlinkSync(entry);
      if (!found(entry)) this.#create(entry, isFolder);
      return (isFolder ? found(entry)?.isDirectory() : found(entry)?.isFile()) === true;
    });
  }

  /** For a sandbox that is running, and so cannot be given another mount. */
  link(path: string, target: string): boolean {
    return this.#at(path, true, (entry) => {
      fs.symlinkSync(target, entry);
      return true;
    });
  }

  /** Removes a link or an empty mount point. The kernel then detaches what any sandbox has mounted there. */
  remove(path: string): boolean {
    return this.#at(path, false, (entry) => {
      const stats = found(entry);
      if (stats?.isDirectory()) fs.rmdirSync(entry);
      else if (isOurLink(entry) || (stats?.isFile() && stats.size === 0)) fs.unlinkSync(entry);
      return true;
    });
  }

  /** In a layer of the system: removes whatever is not a folder on the way to `path`, and says whether the end fits. */
  clearWayTo(path: string, isFolder: boolean): boolean {
    const names = path.split('/').slice(1);
    let fits = true;
    for (const depth of names.keys()) {
      const wantsFolder = isFolder || depth < names.length - 1;
      const isEntered = this.#at(`/${names.slice(0, depth + 1).join('/')}`, false, (entry) => {
        const stats = found(entry);
        if (stats?.isDirectory()) return (fits = wantsFolder);
        if (stats && (wantsFolder || !stats.isFile())) fs.unlinkSync(entry);
        return false;
      });
      if (!isEntered) break;
    }
    return fits;
  }

  #create(entry: string, isFolder: boolean): void {
    if (isFolder) fs.mkdirSync(entry);
    else fs.writeFileSync(entry, '', { flag: 'wx' });
    if (this.uid !== undefined) fs.lchownSync(entry, this.uid, this.uid);
  }

  #at(path: string, makesFolders: boolean, use: (entry: string) => boolean): boolean {
    const names = path.split('/').slice(1);
    const opened: number[] = [];
    const within = (name = ''): string => `/proc/self/fd/${opened.at(-1)}/${name}`;
    try {
      opened.push(fs.openSync(this.root, OPEN_FOLDER));
      for (const name of names.slice(0, -1)) {
        if (makesFolders && !found(within(name))) this.#create(within(name), true);
        opened.push(fs.openSync(within(name), OPEN_FOLDER));
      }
      return use(within(names.at(-1)));
    } catch (error) {
      if (hasCode(error, ...SPOILT)) return false;
      throw error;
    } finally {
      for (const descriptor of opened) fs.closeSync(descriptor);
    }
  }
}
