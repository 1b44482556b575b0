import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { deflateRawSync, gzipSync } from 'node:zlib';
import { scratchDirectory } from '#testing';
import { isArchive, unpack } from './archive.ts';
import { readFolder, skillLimits } from './folder.ts';
import { zip } from './zip.ts';

const MANIFEST = '---\nname: notes\ndescription: Takes notes.\n---\n';
const filesOf = (files) =>
  Object.entries(files).map(([path, content]) => ({ path, executable: false, content: Buffer.from(content) }));

/** Runs a shell line in a new folder with these files, and gives what it prints. A function makes its own file. */
function packed(line, files) {
  const cwd = scratchDirectory();
  for (const [name, content] of Object.entries(files)) {
    const path = join(cwd, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'function') content(path);
    else writeFileSync(path, content, { mode: name.endsWith('run') ? 0o755 : 0o644 });
  }
  return execFileSync('sh', ['-c', line], { cwd, env: { PATH: process.env.PATH }, maxBuffer: 1e7 });
}
const linkTo = (target) => (path) => symlinkSync(target, path);
const fromGit = (format) =>
  `git init -q -b main && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git archive --format=${format} --prefix=repo-main/ HEAD`;

describe.each([
  ['a .tar.gz', 'tar -cz .'],
  ['a tar in the pax format', 'tar -c --format=pax *'],
  ["a repository's zip", fromGit('zip')],
  ["a repository's .tar.gz", fromGit('tar.gz')],
])('%s', (_kind, line) => {
  const limits = skillLimits({ PADDOCK_MAX_SKILL_FILES: 5, PADDOCK_MAX_SKILL_BYTES: 10_000 });
  const read = async (files) => {
    const archive = packed(line, files);
    expect(isArchive(archive)).toBe(true);
    return readFolder(await unpack(archive, limits));
  };

  test('gives its one skill, whose limits the rest does not count toward', async () => {
    const long = `${'ü'.repeat(80)}.md`;
    const skill = await read({
      LICENSE: 'MIT',
      'logo.png': 'x'.repeat(20_000),
      'docs/skill.md': 'About the skill.',
      'docs/elsewhere': linkTo('/nowhere'),
      'skills/notes-old/run': '',
      'skills/notes/SKILL.md': MANIFEST,
      'skills/notes/LICENSE': linkTo('../../LICENSE'),
      'skills/notes/bin/run': 'ELF',
      'skills/notes/bin/twin': (path) => linkSync(join(path, '../run'), path),
      [`skills/notes/${long}`]: '',
    });
    expect(skill.name).toBe('notes');
    expect(
      Object.fromEntries(skill.files.map(({ path, content, executable }) => [path, [String(content), executable]])),
    ).toEqual({
      'SKILL.md': [MANIFEST, false],
      LICENSE: ['MIT', false],
      'bin/run': ['ELF', true],
      'bin/twin': ['ELF', true],
      [long]: ['', false],
    });
  });

  test.each([
    ['two skills', { 'b/SKILL.md': MANIFEST }, /holds 2 skills, in ".*a", ".*b"/],
    ['a link out of it', { 'a/x': linkTo('../../../x') }, /is a link to no file/],
    ['links in a circle', { 'a/x': linkTo('y'), 'a/y': linkTo('x') }, /is a link to no file/],
    ['links that copy too much', { 'a/x': 'x'.repeat(6000), 'a/y': linkTo('x') }, /PADDOCK_MAX_SKILL_BYTES/],
  ])('with %s is refused', async (_name, files, message) => {
    await expect(read({ 'a/SKILL.md': MANIFEST, ...files })).rejects.toThrow(message);
  });
});

describe('a tar', () => {
  const limits = skillLimits({ PADDOCK_MAX_SKILL_FILES: 3, PADDOCK_MAX_SKILL_BYTES: 10_000 });
  const tar = (line = 'tar -c .') => packed(line, { 'SKILL.md': MANIFEST.repeat(50) });

  test.each([
    ['climbs out', () => tar('tar -cP --transform=s,^,../, SKILL.md'), /leads out/],
    ['has a pipe', () => tar('mkfifo pipe && tar -c .'), /no ordinary file/],
    ['has a sparse file', () => tar('truncate -s 5000 holes && tar -cS .'), /"\.\/holes" is stored in a form/],
    ['has too many entries', () => tar('mkdir $(seq 70) && tar -c .'), /PADDOCK_MAX_SKILL_FILES/],
    ['unpacks to too much', () => gzipSync(Buffer.alloc(5_000_000)), /PADDOCK_MAX_SKILL_BYTES/],
    ['is compressed twice', () => gzipSync(gzipSync(tar())), /compressed twice/],
    ['is cut off', () => tar().subarray(0, 2000), /cannot be read.*Truncated/],
    ['is cut off after compression', () => gzipSync(tar()).subarray(0, 100), /cannot be read/],
    ['is some other compressed file', () => gzipSync(MANIFEST), /cannot be read/],
  ])('that %s is refused', async (_name, make, message) => {
    await expect(unpack(make(), limits)).rejects.toThrow(message);
  });
});

describe('a zip', () => {
  const limits = skillLimits({ PADDOCK_MAX_SKILL_FILES: 3, PADDOCK_MAX_SKILL_BYTES: 10_000 });
  /** The writer refuses dangerous paths, so `_` stands in for each separator and is overwritten afterwards. */
  const pack = async (files, folder = 'a') => {
    const standIn = (path) => path.replace(/[\\/]/g, '_');
    const safe = filesOf(files).map((file) => ({ ...file, path: standIn(file.path) }));
    const archive = await buffer(zip(standIn(folder), safe));
    for (const path of Object.keys(files)) {
      const written = `${standIn(folder)}/${standIn(path)}`;
      for (const at of [archive.indexOf(written), archive.lastIndexOf(written)]) archive.write(`${folder}/${path}`, at);
    }
    return archive;
  };
  /** An archive of one file, with fields of its entry in the central directory overwritten. */
  const patched = async (content, patch) => {
    const archive = await pack({ 'é/SKILL.md': content });
    patch(archive.subarray(archive.lastIndexOf('PK\x01\x02')));
    return archive;
  };
  const bomb = (declared) =>
    patched(deflateRawSync(Buffer.alloc(5_000_000)), (entry) => {
      entry.writeUInt16LE(8, 10);
      entry.writeUInt32LE(declared, 24);
    });

  test('is written one file at a time, and keeps modes', async () => {
    const [manifest, script] = filesOf({ 'SKILL.md': 'x'.repeat(5000), run: 'y' });
    let filesRead = 0;
    async function* files() {
      for (const file of [manifest, { ...script, executable: true }]) yield (filesRead++, file);
    }
    const chunks = zip('a', files());
    const { value: first } = await chunks.next();
    expect(filesRead).toBe(1);
    const unpacked = await unpack(Buffer.concat([first, await buffer(chunks)]), limits);
    expect(unpacked.map(({ path, executable }) => [path, executable])).toEqual([
      ['a/SKILL.md', false],
      ['a/run', true],
    ]);
  });

  test('from macOS keeps its names, and its clutter does not count', async () => {
    const unmarked = await patched('x', (entry) => entry.writeUInt16LE(0, 8));
    expect(await unpack(unmarked, limits)).toEqual(filesOf({ 'a/é/SKILL.md': 'x' }));
    expect(
      await unpack(await pack({ 'SKILL.md': '', b: '', c: '', 'd/': '', '._a': '', '.DS_Store': '' }), limits),
    ).toHaveLength(3);
  });

  test.each([
    ['climbs out', () => pack({ '../../x': '' }), /leads out/],
    ['climbs out with backslashes', () => pack({ '..\\..\\x': '' }), /leads out/],
    ['is absolute', () => pack({ x: '' }, '/etc'), /leads out/],
    ['has a link', () => patched('/etc', (entry) => entry.writeUInt16LE(0o120777, 40)), /is a link/],
    ['has too many files', () => pack({ 'SKILL.md': '', b: '', c: '', d: '' }), /PADDOCK_MAX_SKILL_FILES/],
    ['unpacks to too much', () => bomb(5_000_000), /PADDOCK_MAX_SKILL_BYTES/],
    ['lies about that', () => bomb(10), /too many bytes/],
    ['is damaged', () => patched('x', (entry) => entry.writeUInt32LE(1, 16)), /is damaged/],
    ['is cut off', async () => (await pack({ a: 'x' })).subarray(0, 40), /cannot be read/],
  ])('that %s is refused', async (_name, make, message) => {
    await expect(unpack(await make(), limits)).rejects.toThrow(message);
  });
});
