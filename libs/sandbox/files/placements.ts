import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { chmod, link, mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makeFolder, unlessMissing, type SessionFolders } from './folders.ts';
import { isWithin, overlap, placementProblem, spellingProblem, withinWritable } from './paths.ts';
import { MountPoints } from './mount-points.ts';
import { PLACED, WORKSPACE, type Mount, type PlacedFile, type Placement, type Unplaced } from '../base/sandbox.ts';

/** The content is at `group/name` in the session's folder of placements, which only runners write. */
interface Placed {
  group: string;
  name: string;
  path: string;
}

const listOf = (folders: SessionFolders): string => join(folders.path, 'placements.json');

function readPlaced(folders: SessionFolders): Placed[] {
  return existsSync(listOf(folders)) ? (JSON.parse(readFileSync(listOf(folders), 'utf8')) as Placed[]) : [];
}

/** `inside` is where every container of the family also has the content. */
export type PlacedMount = Mount & { inside: string };

const mountOf = (folders: SessionFolders, { group, name, path }: Placed): PlacedMount => ({
  source: join(folders.placed, group, name),
  inside: join(PLACED, folders.owner.sessionId, group, name),
  path,
});

/** What a container is to mount. A borrowed workspace comes with what is placed in it. */
export function placedMounts(folders: SessionFolders): PlacedMount[] {
  const own = readPlaced(folders).map((placed) => mountOf(folders, placed));
  const lent = (folders.lender ? placedMounts(folders.lender) : []).filter(
    ({ path }) => isWithin(path, WORKSPACE) && !own.some((other) => overlap(other.path, path)),
  );
  return [...own, ...lent];
}

/** The writable folder that a sandbox's path lies beneath, if any, and the path within it. */
export function pointIn(folders: SessionFolders, path: string): { points: MountPoints; path: string } | undefined {
  const within = withinWritable(path);
  return within && { points: new MountPoints(folders.writable(within.name), folders.uid), path: within.rest };
}

const digest = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 32);

const succeeds = (work: Promise<unknown>): Promise<boolean> =>
  work.then(
    () => true,
    () => false,
  );

/** Links to the tenant's `shared` copy, or fetches the file and offers it as that. A link that fails only costs a copy. */
async function save(
  path: string,
  shared: string,
  content: () => PlacedFile['content'],
  executable = false,
): Promise<void> {
  if (await succeeds(link(shared, path))) return;
  await writeFile(path, content(), { flag: 'wx', flush: true });
  await chmod(path, executable ? 0o555 : 0o444);
  await succeeds(mkdir(dirname(shared), { recursive: true, mode: 0o700 }).then(() => link(path, shared)));
}

async function fetchInto(draft: string, shared: string, placement: Placement): Promise<void> {
  if ('content' in placement) return save(draft, shared, () => placement.content());
  await makeFolder(draft, 0o755);
  for await (const file of placement.files()) {
    if (spellingProblem(`/${file.path}`)) throw new Error(`${JSON.stringify(file.path)} is no path within a folder`);
    let folder = draft;
    for (const name of file.path.split('/').slice(0, -1)) await makeFolder((folder = join(folder, name)), 0o755);
    await save(join(draft, file.path), `${shared}-${digest(file.path)}`, () => file.content, file.executable);
  }
}

/** Content gets its name only when it is whole, so whatever has its name need not be fetched again. */
async function store(folder: string, name: string, shared: string, placement: Placement): Promise<void> {
  if (existsSync(join(folder, name))) return;
  const draft = join(folder, `draft-${randomUUID()}`);
  try {
    await fetchInto(draft, join(shared, name), placement);
    await rename(draft, join(folder, name));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function writePlaced(folders: SessionFolders, placed: Placed[]): Promise<void> {
  const draft = `${listOf(folders)}.${randomUUID()}`;
  await writeFile(draft, JSON.stringify(placed), { flush: true, mode: 0o600 });
  await rename(draft, listOf(folders));
}

/**
 * Replaces a group's placements, and says which are new. If a fetch fails, the group stays as it was.
 * @param taken Paths that the operator has mounted.
 */
export async function replacePlaced(
  folders: SessionFolders,
  group: string,
  placements: readonly Placement[],
  taken: string[],
): Promise<{ unplaced: Unplaced[]; added: PlacedMount[] }> {
  if (!/^[a-z]+$/.test(group)) throw new Error(`${JSON.stringify(group)} cannot name a group of placements`);
  const all = readPlaced(folders);
  const before = all.filter((placed) => placed.group === group);
  const others = all.filter((placed) => placed.group !== group);
  const occupied = [...taken, ...others.map(({ path }) => path)];
  const unplaced: Unplaced[] = [];
  const wanted = new Map<Placed, Placement>();
  for (const placement of placements) {
    const { key, path } = placement;
    const rival = occupied.find((other) => overlap(other, path));
    const problem = placementProblem(path) ?? (rival && `overlaps ${rival}, which is mounted already`);
    if (problem) {
      unplaced.push({ path, reason: `${path} ${problem}.` });
    } else {
      wanted.set({ group, name: digest(key), path }, placement);
      occupied.push(path);
    }
  }
  const after = [...wanted.keys()];
  if (JSON.stringify(after) === JSON.stringify(before)) return { unplaced, added: [] };

  const folder = join(folders.placed, group);
  await folders.make();
  await makeFolder(folder, 0o755);
  for (const [{ name }, placement] of wanted) await store(folder, name, folders.shared, placement);
  await writePlaced(folders, [...others, ...after]);
  for (const name of (await readdir(folder).catch(unlessMissing)) ?? []) {
    if (!after.some((placed) => placed.name === name)) await rm(join(folder, name), { recursive: true, force: true });
  }
  if (before.length > 0) await folders.sweepShared();
  const onlyIn = (some: Placed[], rest: Placed[]): Placed[] =>
    some.filter(({ name, path }) => !rest.some((other) => other.name === name && other.path === path));
  for (const { path } of onlyIn(before, after)) {
    const point = pointIn(folders, path);
    point?.points.remove(point.path);
  }
  return { unplaced, added: onlyIn(after, before).map((placed) => mountOf(folders, placed)) };
}
